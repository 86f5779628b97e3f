#include "tests/support/program.hpp"

namespace flowgpu::testing {
namespace {

class Ranks : public Program {
protected:
    void SetUp() override {
        if (std::string(FLOWGPU_MPIEXEC).empty()) GTEST_SKIP() << "built without MPI";
    }

    static std::string launcher(int ranks) {
        return message(
            "OMP_NUM_THREADS=1 OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 "
            "OMPI_MCA_rmaps_base_oversubscribe=1 ",
            "OMPI_MCA_btl=self,vader timeout 120 ", FLOWGPU_MPIEXEC, " -n ", ranks);
    }
};

TEST_F(Ranks, DrawTheSameSamples) {
    for (const int contexts : {1, 5}) {
        write_array(scratch / "c.npy", randn({contexts, 2}, 1));
        const std::string call =
            "sample" + model("maf") + "--context c.npy --count 101 --seed 3 --log-prob p.npy";
        ASSERT_EQ(run(call), 0) << err;
        const std::string expected = out + read_file(scratch / "p.npy");
        for (const int ranks : {2, 3}) {
            ASSERT_EQ(run(call, launcher(ranks)), 0) << err;
            EXPECT_TRUE(out + read_file(scratch / "p.npy") == expected) << ranks << " ranks";
        }
    }
}

TEST_F(Ranks, TrainToTheSameWeightsWhenRowsDoNotDivide) {
    // The last batch has one row, so some ranks get none.
    write_array(scratch / "x.npy", concatenate({exp(randn({223, 1}, 1)), randn({223, 1}, 2) > 0}));
    scratch.write("flow.json", R"({"type": "NSF", "features": 2, "hidden_features": [8]})");
    std::vector<Tensor> weights;
    for (const int ranks : {1, 2, 3}) {
        ASSERT_EQ(run("train flow.json --device cpu --dtype float64 --input x.npy --epochs 4 "
                      "--batch-size 50 --output m.safetensors",
                      launcher(ranks)),
                  0)
            << err;
        weights.push_back(Flow::load(scratch / "m.safetensors").parameters());
        EXPECT_LT(max_error(weights.back(), weights.front()), 1e-10) << ranks << " ranks";
    }
}

TEST_F(Ranks, AllEndWithTheMessageOfTheOneThatFailed) {
    write_array(scratch / "x.npy", randn({100, 2}, 1));
    scratch.write("flow.json", R"({"type": "MAF", "features": 2})");
    const std::string call = "train flow.json --output m.safetensors --input ";
    const std::string second = message(" : -n 1 ", FLOWGPU_PROGRAM, ' ', call);
    EXPECT_EQ(run(call + "x.npy" + second + "absent.npy", launcher(1)), 2);
    EXPECT_TRUE(complains("rank 1: absent.npy: cannot open"));
    EXPECT_EQ(run(call + "x.npy" + second + "x.npy --seed 1", launcher(1)), 2);
    EXPECT_TRUE(complains("the ranks differ in their"));
    EXPECT_FALSE(std::filesystem::exists(scratch / "m.safetensors"));
}

}  // namespace
}  // namespace flowgpu::testing
