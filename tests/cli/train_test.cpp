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

TEST_F(Training, PlotsKeepNamesAsText) {
    ASSERT_EQ(run("plot flow.json --input x.csv --output corner.svg"), 0) << err;
    EXPECT_NE(read_file(scratch / "corner.svg").find(">&#60;mass&#62;</text>"), std::string::npos);
    ASSERT_EQ(run("plot flow.json --kind spline --output spline.png"), 0) << err;
    EXPECT_TRUE(read_file(scratch / "spline.png").starts_with("\x89PNG"));
    EXPECT_EQ(run("plot flow.json --output plot.bmp"), 2);
}

}  // namespace
}  // namespace flowgpu::testing
