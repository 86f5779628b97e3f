#include <regex>

#include "tests/support/program.hpp"

namespace flowgpu::testing {
namespace {

class Training : public Program {
protected:
    void SetUp() override {
        scratch.write("flow.json", R"({"type": "NSF", "features": 2, "hidden_features": [16]})");
        ArrayWriter writer(scratch / "x.csv", DType::float32, 2, {"<mass>", "energy"});
        writer.write(exp(0.3 * randn({3000, 2}, 1)) * Tensor::from({1, 100}, {2}));
        writer.commit();
    }

    const std::string train = "train flow.json --device cpu --threads 1 --input x.csv ";
};

TEST_F(Training, RemembersColumnNames) {
    ASSERT_EQ(run(train + "--epochs 2 --output m.safetensors"), 0) << err;
    EXPECT_EQ(scratch.file_count(), 3);
    scratch.write("swapped.csv", "id,energy,<mass>\na,90,1.25\n");
    ASSERT_EQ(run("log-prob m.safetensors --device cpu --input swapped.csv --score g.npy"), 0)
        << err;
    const Score expected =
        Flow::load(scratch / "m.safetensors").score(Tensor::from({1.25, 90}, {1, 2}));
    EXPECT_EQ(std::stof(out), expected.log_prob.item());
    EXPECT_TRUE(same_bits(read_array(scratch / "g.npy"), expected.gradient));
    ASSERT_EQ(run("sample m.safetensors --count 1"), 0) << err;
    EXPECT_TRUE(out.starts_with("<mass>,energy\n")) << out;
}

TEST_F(Training, ResumesToTheSameBytesAfterAKillOrAnInterrupt) {
    const std::string call =
        train + "--epochs 150 --patience 0 --checkpoint-seconds 0 --resume --output ";
    ASSERT_EQ(run(call + "unbroken.safetensors"), 0) << err;
    const auto stop_with = [&](const char* signal) {
        // The signal is sent once a new checkpoint has appeared, so that it lands inside the run.
        return run(message(call,
                           "m.safetensors & touch mark; while kill -0 $! && ! [ "
                           "m.safetensors.checkpoint -nt mark ]; do sleep 0.005; done; kill -",
                           signal, " $!; wait $!"));
    };
    EXPECT_EQ(stop_with("KILL"), 137);
    EXPECT_EQ(stop_with("TERM"), 143);
    EXPECT_TRUE(complains("--resume carries on"));
    EXPECT_FALSE(std::filesystem::exists(scratch / "m.safetensors"));
    ASSERT_EQ(run(call + "m.safetensors"), 0) << err;
    EXPECT_TRUE(read_file(scratch / "m.safetensors") ==
                read_file(scratch / "unbroken.safetensors"));
}

TEST_F(Training, FindsAnUnwritablePathBeforeItStarts) {
    EXPECT_EQ(run(train + "--epochs 1000000 --patience 0 --output absent/m.safetensors"), 2);
    EXPECT_TRUE(complains("absent/m.safetensors: cannot write"));
}

class OneTable : public Program {
protected:
    void SetUp() override {
        const Tensor z = randn({400, 4}, 1, DType::float64);
        const auto column = [&](int i) { return slice(z, 1, i, i + 1); };
        ArrayWriter writer(
            scratch / "t.csv", DType::float64, 6,
            {"date", "g-r", "a very long name for the number of hits", "flux", "angle", "w"});
        writer.write(concatenate({2459000.5 + 0.1 * column(0), abs(column(1)), column(2) > 0,
                                  exp(2 * column(3)), column(0) + column(1), 1 + (column(1) > 0)}));
        writer.commit();
    }

    const std::string train =
        "train NSF --device cpu --threads 1 --epochs 2 --input t.csv --output m.safetensors ";
};

TEST_F(OneTable, GivesFeaturesContextAndWeights) {
    ASSERT_EQ(run(train + "--context-columns angle --weight-column w --bounds g-r=0:"), 0) << err;
    for (const char* line : {"rows:      360 for training, 40 for validation",
                             "float32 cannot hold column 1 (date)", "bounded to [0, inf]: g-r",
                             "whole numbers, dequantised: a very", "Gaussian:  validation"})
        EXPECT_TRUE(complains(line));
    const std::string model = read_file(scratch / "m.safetensors");
    for (const char* same :
         {"--columns date:flux --context-columns 5 --weight-column 6 --bounds 2=0:inf",
          "--columns date-g-r,3-4 --context t.csv --context-columns 5 --weight-column w --bounds "
          "g-r=0:"}) {
        ASSERT_EQ(run(train + same), 0) << err;
        EXPECT_TRUE(read_file(scratch / "m.safetensors") == model) << same;
    }
    ASSERT_EQ(run("log-prob m.safetensors --device cpu --input t.csv --output p.npy"), 0) << err;
    const Tensor table = read_array(scratch / "t.csv", {.dtype = DType::float64});
    EXPECT_TRUE(same_bits(read_array(scratch / "p.npy", {.dtype = DType::float64, .width = 1}),
                          reshape(Flow::load(scratch / "m.safetensors")
                                      .log_prob(slice(table, 1, 0, 4), slice(table, 1, 4, 5)),
                                  {400, 1})));
}

TEST_F(OneTable, NamesWhatIsWrong) {
    for (const auto& [options, cause] :
         {std::pair{"--dtype float32", "float32 cannot hold column 1 (date)"},
          {"--bounds angle=0:", "lies outside the bounds [0, inf]: column 5 (angle) holds -"},
          {"--bounds mass=0:", "--bounds mass=0:: there is no column \"mass\""},
          {"--bounds flux=1", "must be COLUMNS=LOW:HIGH"},
          {"--bounds flux=x:", "\"x\" is not a number"},
          {"--columns flux:date", R"("flux" comes after "date")"},
          {"--weight-column angle:w", "2 columns are picked"}}) {
        EXPECT_EQ(run(train + options), 2) << options;
        EXPECT_TRUE(complains(cause));
    }
    EXPECT_EQ(run("train NSFF --input t.csv --output m.safetensors"), 2);
    EXPECT_TRUE(complains("did you mean \"NSF\""));
}

TEST_F(OneTable, DropsRowsWithMissingCellsOnRequest) {
    scratch.write("t.csv", read_file(scratch / "t.csv") +
                               "2459000.5,,1,1,1,1\n2459000.5,1,1,1,NA,1\n2459000.5,1,1,1,1,nan\n");
    const std::string call = train + "--context-columns angle --weight-column w --validation 0 ";
    EXPECT_EQ(run(call), 2);
    EXPECT_TRUE(complains("line 402, column 2 (g-r): the cell is empty"));
    ASSERT_EQ(run(call + "--drop-missing"), 0) << err;
    EXPECT_TRUE(complains("400 for training, 0 for validation, 3 dropped for missing cells"));
}

TEST_F(OneTable, PlotsASubsetWithItsTailsAndClearLabels) {
    ASSERT_EQ(run(train), 0) << err;
    ASSERT_EQ(run("plot m.safetensors --input t.csv --columns flux,date,3,angle,w --output a.svg"),
              0)
        << err;
    ASSERT_EQ(run("plot m.safetensors --input t.csv --show 4,1,3,angle:w --output b.svg"), 0)
        << err;
    const std::string picture = read_file(scratch / "a.svg");
    EXPECT_TRUE(picture == read_file(scratch / "b.svg"));
    EXPECT_EQ(picture.find(">g-r<"), std::string::npos);

    struct Box {
        double left, right, top, bottom;
        std::string text;
    };
    std::vector<Box> boxes;
    const std::regex label(
        R"re(translate\((\S+) (\S+?)\)( rotate)?.*anchor="(\w+)">(.*)</text>)re");
    std::istringstream lines(picture);
    std::smatch match;
    for (std::string line; std::getline(lines, line);) {
        if (!line.starts_with("<text") || !std::regex_search(line, match, label)) continue;
        const double x = std::stod(match[1]);
        const double y = std::stod(match[2]);
        const double length = 7.0 * static_cast<double>(match[5].length());
        const double lead = match[4] == "start" ? 0 : match[4] == "end" ? length : length / 2;
        boxes.push_back(match[3].matched
                            ? Box{x - 7, x + 7, y - length / 2, y + length / 2, match[5]}
                            : Box{x - lead, x - lead + length, y - 7, y + 7, match[5]});
    }
    for (const Box& a : boxes) {
        EXPECT_GE(a.left, 0) << a.text;
        for (const Box& b : boxes)
            EXPECT_TRUE(&a == &b || a.right < b.left || b.right < a.left || a.bottom < b.top ||
                        b.bottom < a.top)
                << a.text << " and " << b.text;
    }
    const auto has_tick = [&](double low, double high) {
        return std::ranges::any_of(boxes, [&](const Box& box) {
            const double value = std::strtod(box.text.c_str(), nullptr);
            return value > low && value < high;
        });
    };
    EXPECT_TRUE(has_tick(2459000, 2459001)) << "dates keep their digits";
    EXPECT_TRUE(has_tick(50, 1e5)) << "the flux has a median of 1";
}

TEST_F(Training, PlotsKeepNamesAsText) {
    ASSERT_EQ(run("plot flow.json --input x.csv --output corner.svg"), 0) << err;
    EXPECT_NE(read_file(scratch / "corner.svg").find(">&#60;mass&#62;</text>"), std::string::npos);
    ASSERT_EQ(run("plot flow.json --kind spline --output spline.png"), 0) << err;
    EXPECT_TRUE(read_file(scratch / "spline.png").starts_with("\x89PNG"));
    EXPECT_EQ(run("plot flow.json --output plot.bmp"), 2);
}

}  // namespace
}  // namespace flowgpu::testing
