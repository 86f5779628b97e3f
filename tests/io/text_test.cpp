#include <bit>
#include <random>

#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

class Text : public ::testing::Test {
protected:
    ArrayReader open(const std::string& text, ReadOptions options = {}) {
        options.dtype = DType::float64;
        return ArrayReader(scratch.write("table.csv", text), options);
    }
    std::vector<double> read(const std::string& text, const ReadOptions& options = {}) {
        return open(text, options).read().to_vector();
    }

    Scratch scratch;
};

const std::vector<double> table{1.5, -2, 300, 0.25};

TEST_F(Text, ReadsTheSameTableHoweverItWasSaved) {
    for (const char* text : {"1.5,-2\n300,0.25\n",
                             "1.5,-2\r\n300,0.25",
                             "1.5,-2\r300,0.25\r",
                             "1.5\t-2\n300\t0.25\n",
                             "1,5;-2\n300;0,25\n",
                             "a\tb\n1,5\t-2\n300\t0,25\n",
                             "   1.5     -2\n   300   0.25  \n",
                             "1.5\t\t-2\n300\t0.25\n",
                             "1.5 , -2\n300 , 0.25\n",
                             "\uFEFF1.5,-2\n300,0.25\n",
                             "x,y\n1.5,-2\n300,0.25\n",
                             "Run 7, second half\n\nx,y\n1.5,-2\n300,0.25\n",
                             "Results of run 7\nx y\n1.5 -2\n300 0.25\n",
                             "Results,\n,\nx,y\n[m],[s]\n1.5,-2\n,\n300,0.25\n,\n",
                             "sep=;\nx;y\n1,5;-2\n300;0,25\n",
                             "# made today\n# x y\n1.5 -2 # first\n% more\n\n300 0.25\n",
                             "\"x, in m\",\"y\"\n\"1.5\",\"-2\"\n\"300\",\"0.25\"\n",
                             "\"1,5\",-2\n300,\"0,25\"\n",
                             "+1.5,\u22122\n+3e2,.25\n",
                             " 0.15D+01 -0.2d1\n 0.3+003  2.5D-001\n",
                             "1.5,-2,\n300,0.25,\n",
                             ",x,y\n0,1.5,-2\n1,300,0.25\n",
                             ",0,1\n0,1.5,-2\n1,300,0.25\n",
                             "\"x\" \"y\"\n\"1\" 1.5 -2\n\"2\" 300 0.25\n"}) {
        EXPECT_EQ(read(text, {.width = 2}), table) << text;
    }
    EXPECT_EQ(read("x\n1,5\n-2\n300,0\n0,25\n"), table);
}

TEST_F(Text, PicksColumnsByNameOrNumber) {
    const std::string text = "class,y,x\ng,-2,1.5\n\"h, rare\",0.25,300\n";
    EXPECT_EQ(read(text, {.columns = {"x", "y"}}), table);
    EXPECT_EQ(read(text, {.columns = {"3", "2"}}), table);
    EXPECT_EQ(read(text, {.names = {"x", "y"}}), table);
    EXPECT_EQ(read("1.5,-2,g\n300,0.25,h\n", {.columns = {"1-2"}}), table);
    EXPECT_EQ(read("g,1.5,-2\nh,300,0.25\n", {.columns = {"2-3"}}), table);
    EXPECT_EQ(read("# y x\n-2 1.5\n0.25 300\n", {.names = {"x", "y"}}), table);
    EXPECT_EQ(read("# two rows\n1.5 -2\n300 0.25\n", {.names = {"x", "y"}}), table);
    EXPECT_EQ(open(text, {.columns = {"2-3"}}).names(), (std::vector<std::string>{"y", "x"}));
    EXPECT_ERROR(FileError, read(text, {.names = {"x", "z"}}),
                 R"(no column "z": the columns are "class", "y", "x")");
    EXPECT_ERROR(FileError, read(text, {.columns = {"0"}}), "numbered from 1 to 3");
}

TEST_F(Text, NeverDropsOrGuessesARow) {
    const std::vector<std::pair<std::string, std::string>> files{
        {"1,2\n3,\n5,6\n", "line 2, column 2: the cell is empty"},
        {"1\t\t3\n4\t5\t6\n7\t8\t9\n", "line 1, column 2: the cell is empty"},
        {"x,y\n\n1,2\nabc,4\n", R"(line 4, column 1 (x): "abc" is not a number)"},
        {"1,2\n3,4\n+-5,6\n", "line 3, column 1"},
        {"1,2\n3,4\n5,6D\n", "line 3, column 2"},
        {"1,5;2,5\n3,5;4,5\n5.5;6,5\n", "line 3, column 1"},
        {"1,oops\n3,4\n5,6\n", "line 1, column 2"},
        {"oops,2\n3,4\n5,6\n", "line 1, column 1"},
        {"NA,NA\n3,4\n5,6\n", "line 1, column 1"},
        {"1,2\n#N/A,4\n5,6\n", "line 2, column 1"},
        {"1\n\"\"\n3\n", "line 2, column 1: the cell is empty"},
        {"1,2\n3\n5,6\n", "line 2, column 2: the line has 1 cell"},
        {"1,2\n3,4,5\n5,6\n", "line 2, column 3"},
        {"1,5;2\n1.234;0,5\n", "thousands"},
        {"\"1,234\",5\n6,7\n", "decimal comma or a thousands separator"},
        {"0,1\n0.5,1.5\n", "data or a header"},
        {std::string("\xFF\xFE"
                     "1\0",
                     4),
         "UTF-16"},
        {"", "no table"}};
    for (const auto& entry : files)
        EXPECT_ERROR(FileError, read(entry.first), entry.second) << entry.first;
    EXPECT_EQ(read("0,1\n0.5,1.5\n", {.header = true}).size(), 2);
    EXPECT_EQ(read("0,1\n0.5,1.5\n", {.header = false}).size(), 4);
}

TEST_F(Text, ReadsBackToTheSameBits) {
    std::mt19937_64 bits(1);
    for (const DType dtype : {DType::float32, DType::float64}) {
        std::vector<double> values{infinity, -infinity, -0.0};
        while (values.size() < 30000) {
            const double value = dtype == DType::float32
                                     ? std::bit_cast<float>(static_cast<std::uint32_t>(bits()))
                                     : std::bit_cast<double>(bits());
            if (!std::isnan(value)) values.push_back(value);
        }
        const Tensor written = Tensor::from(values, {10000, 3}, dtype);
        for (const char* name : {"a.csv", "a.tsv", "a.txt", "a.npy"}) {
            write_array(scratch / name, written);
            EXPECT_TRUE(same_bits(read_array(scratch / name, {dtype}), written)) << name;
        }
    }
}

TEST_F(Text, WritesNamesAsText) {
    const std::vector<std::string> names{"=cmd()", "a,\"b\"", "#c"};
    ArrayWriter writer(scratch / "named.csv", DType::float32, 3, names);
    writer.write(Tensor::zeros({1, 3}));
    writer.commit();
    EXPECT_EQ(read_file(scratch / "named.csv"), "\" =cmd()\",\"a,\"\"b\"\"\",\"#c\"\n0,0,0\n");
    EXPECT_EQ(ArrayReader(scratch / "named.csv").names(), names);
}

}  // namespace
}  // namespace flowgpu::testing
