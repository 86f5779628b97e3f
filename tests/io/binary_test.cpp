// Binary files that other programs wrote, and that earlier releases wrote.

#include "src/io/safetensors.hpp"
#include "tests/support/program.hpp"

namespace flowgpu::testing {
namespace {

TEST(Npy, ReadsWhatNumPyWrites) {
    int files = 0;
    for (const auto& entry : std::filesystem::directory_iterator(source_path("tests/io/samples"))) {
        if (entry.path().extension() != ".npy") continue;
        ++files;
        EXPECT_TRUE(same_bits(read_array(entry.path()), Tensor::from({1, 0, 3, 4, 100, 6}, {2, 3})))
            << entry.path();
    }
    EXPECT_EQ(files, 8);
}

TEST(Safetensors, ReadsEveryTypeThatThePackageWrites) {
    const io::Archive archive =
        io::read_safetensors(source_path("tests/io/samples/types.safetensors"));
    EXPECT_EQ(archive.tensors.size(), 9U);
    const std::vector<double> numbers{-1, 0, -3, -4, -100, -6};
    const std::vector<double> flags{1, 0, 1, 1, 1, 1};
    for (const auto& [name, record] : archive.tensors)
        EXPECT_EQ(record.values, name == "bool" ? flags : numbers) << name;
}

/// The files of format1/ and format2/ stand for those that users keep, so they must never be
/// written again.
class FormatOne : public Program {
protected:
    void SetUp() override { std::filesystem::copy(source_path("tests/io/format1"), scratch / ""); }

    double error_of(const std::string& model, const char* expected = "log_prob.npy") {
        EXPECT_EQ(
            run("log-prob --device cpu --input data.csv --context data.csv --output found.npy " +
                model),
            0)
            << err;
        const ReadOptions wide{.dtype = DType::float64};
        return max_error(read_array(scratch / "found.npy", wide),
                         read_array(scratch / expected, wide));
    }
};

TEST_F(FormatOne, TheModelOpens) { EXPECT_LT(error_of("model.safetensors"), 1e-10); }

TEST_F(FormatOne, TheCheckpointResumesToThatModel) {
    ASSERT_EQ(run("train flow.json --device cpu --threads 1 --dtype float64 --input data.csv "
                  "--columns 1-2 --context data.csv --context-columns 3 --epochs 2000 --lr 1e-4 "
                  "--patience 0 --validation 0 --resume --output cut.safetensors"),
              0)
        << err;
    EXPECT_LT(error_of("cut.safetensors"), 1e-6);
}

TEST_F(FormatOne, ARunWithoutOptionsResumesWithTheDefaultsThatItBeganWith) {
    ASSERT_EQ(run("train flow.json --device cpu --threads 1 --dtype float64 --input data.csv "
                  "--columns 1-2 --context data.csv --context-columns 3 --epochs 300 --patience 0 "
                  "--validation 0 --resume --output usual.safetensors"),
              0)
        << err;
    EXPECT_LT(error_of("usual.safetensors", "usual_log_prob.npy"), 1e-6);
}

TEST_F(FormatOne, IsWrittenWhereItHoldsTheModel) {
    Flow::load(scratch / "model.safetensors").save(scratch / "again.safetensors");
    EXPECT_TRUE(read_file(scratch / "again.safetensors") ==
                read_file(scratch / "model.safetensors"));
}

class FormatTwo : public FormatOne {
    void SetUp() override { std::filesystem::copy(source_path("tests/io/format2"), scratch / ""); }
};

TEST_F(FormatTwo, TheModelOpensAndKeepsItsVersion) {
    EXPECT_LT(error_of("model.safetensors"), 1e-10);
    Flow::load(scratch / "model.safetensors").save(scratch / "again.safetensors");
    EXPECT_NE(read_file(scratch / "again.safetensors").find(R"(\"format\":2)"), std::string::npos);
}

TEST_F(FormatTwo, TheCheckpointResumesToThatModel) {
    ASSERT_EQ(
        run("train flow.json --device cpu --threads 1 --input data.csv --context-columns angle "
            "--epochs 300 --lr 1e-4 --validation 0 --resume --output cut.safetensors"),
        0)
        << err;
    EXPECT_LT(error_of("cut.safetensors"), 1e-6);
}

}  // namespace
}  // namespace flowgpu::testing
