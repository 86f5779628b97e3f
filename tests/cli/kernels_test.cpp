// The commands that write CUDA code. They need no GPU, and `kernels` compiles with the real NVRTC.

#include "tests/support/program.hpp"

namespace flowgpu::testing {
namespace {

TEST_F(Program, WritesKernelsWithTheRealCompiler) {
    const int status = run(message("kernels ", source_path("bench/workloads/posterior.json"),
                                   " --arch sm_90 --methods log_prob --output k"));
    if (out.find("without the CUDA toolkit") != std::string::npos) GTEST_SKIP() << out;
    ASSERT_EQ(status, 0) << out << err;
    EXPECT_TRUE(read_file(scratch / "k/log_prob.cubin").starts_with("\177ELF"));
    EXPECT_NE(read_file(scratch / "k/log_prob.cu").find("// 3 times"), std::string::npos)
        << "the layers share a loop";
    int rows = 0;
    int warps = 0;
    int registers = 0;
    int local_bytes = -1;
    std::istringstream(out.substr(out.find("log_prob") + 8)) >> rows >> warps >> registers >>
        local_bytes;
    EXPECT_EQ(rows, 32);
    EXPECT_TRUE(registers > 64 && registers <= 255 && local_bytes >= 0 && local_bytes < 128) << out;

    // All other operations, in both precisions, for the oldest cards.
    scratch.write(
        "all.json",
        R"({"type": "Flow", "features": 2, "context": 1, "base": {"type": "GMM", "hidden_features": []}, "transform": [
        {"type": "coupling", "hidden_features": [9], "normalize": true, "activation": "gelu",
         "univariate": {"type": "mnn", "signal": 1, "hidden_features": [4]}}]})");
    EXPECT_EQ(run("kernels all.json --arch sm_80 --dtype mixed --methods sample --output k"), 0)
        << out;
    EXPECT_EQ(run("kernels all.json --arch sm_80 --methods score --output k"), 0) << out;
}

TEST_F(Program, SaysWhyThereIsNoKernelOrHeader) {
    EXPECT_EQ(run("kernels" + model("cnf_default") + "--output k"), 2);
    EXPECT_NE(out.find("continuous"), std::string::npos) << out;
    EXPECT_EQ(run("kernels" + model("maf") + "--arch hopper --output k"), 2);
    EXPECT_TRUE(complains("such as sm_90"));
    EXPECT_EQ(run("export" + model("maf") + "--dtype float64 --output flow.cuh"), 2);
    EXPECT_TRUE(complains("float64"));
    EXPECT_EQ(run("export" + model("maf") + "--namespace 'a b' --output flow.cuh"), 2);
    EXPECT_TRUE(complains("letters, digits"));
    EXPECT_FALSE(std::filesystem::exists(scratch / "flow.cuh"));

    load_case("maf").save(scratch / "m.safetensors");
    EXPECT_EQ(run("export m.safetensors --output ./m.safetensors"), 2);
    EXPECT_EQ(Flow::load(scratch / "m.safetensors").features(), load_case("maf").features());
}

}  // namespace
}  // namespace flowgpu::testing
