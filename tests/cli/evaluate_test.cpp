#include "tests/support/program.hpp"

namespace flowgpu::testing {
namespace {

TEST_F(Program, SamplesAndEvaluatesAsTheLibraryDoes) {
    const Flow flow = load_case("maf");
    const Tensor contexts = Tensor::from({0.5, -1, 2, 0}, {2, 2});
    write_array(scratch / "c.csv", contexts);
    scratch.write("one.csv", "0.5,-1\n");
    ASSERT_EQ(run("sample" + model("maf") +
                  "--count 3 --seed 4 --context c.csv --output x.npy --log-prob p.txt"),
              0)
        << err;
    const Samples expected = flow.sample_and_log_prob(3, contexts, 4);
    const Tensor x = read_array(scratch / "x.npy");
    EXPECT_EQ(x.to_vector(), expected.x.to_vector());
    EXPECT_EQ(read_array(scratch / "p.txt").to_vector(), expected.log_prob.to_vector());

    ASSERT_EQ(run("log-prob" + model("maf") + "--input x.npy --context one.csv"), 0) << err;
    EXPECT_EQ(read_array(scratch.write("out.csv", out)).to_vector(),
              flow.log_prob(x, rows_of(contexts, 0, 1)).to_vector());

    ASSERT_EQ(run("forward" + model("maf") +
                  "--input x.npy --context one.csv --output z.csv --ladj l.npy --dtype float64"),
              0)
        << err;
    ASSERT_EQ(run("inverse" + model("maf") +
                  "--input z.csv --context one.csv --output back.npy --dtype float64"),
              0)
        << err;
    EXPECT_LT(max_error(read_array(scratch / "back.npy"), x), 1e-7);
    EXPECT_LT(max_error(read_array(scratch / "l.npy"),
                        flow.forward(x, rows_of(contexts, 0, 1)).ladj.to_vector()),
              1e-5);
}

TEST_F(Program, StreamsMoreRowsThanOneChunk) {
    constexpr int rows = 400'000;
    ASSERT_EQ(run(message("sample", model("spline_rotation_spline"), "--count ", rows,
                          " --output x.csv")),
              0)
        << err;
    ASSERT_EQ(run("log-prob" + model("spline_rotation_spline") + "--input x.csv --output p.npy"), 0)
        << err;
    const Flow flow = load_case("spline_rotation_spline");
    EXPECT_TRUE(read_array(scratch / "p.npy").to_vector() ==
                flow.log_prob(flow.sample(rows)).to_vector());
}

TEST_F(Program, ReportsFailedRowsAndKeepsTheRest) {
    scratch.write("x.csv", "1,2,3\n1,nan,3\n1,2,3\ninf,0,0\n");
    EXPECT_EQ(run("log-prob" + model("spline_rotation_spline") + "--input x.csv --output p.csv"),
              3);
    EXPECT_TRUE(
        complains("1 of 4 rows failed and hold NaN; the first is row 2: its input holds NaN"));
    const double good =
        load_case("spline_rotation_spline").log_prob(Tensor::from({1, 2, 3}, {3})).item();
    EXPECT_EQ(max_error(read_array(scratch / "p.csv"), {good, not_a_number, good, -infinity}), 0);
}

TEST_F(Program, TouchesNoOutputOnABadCall) {
    scratch.write("x.csv", "1,2,3,4,5\n1,2,3,4,5\n1,2,3,4,5\n");
    scratch.write("c.csv", "1,2\n3,4\n");
    scratch.write("p.csv", "earlier");
    const std::vector<std::pair<std::string, std::string>> calls{
        {model("maf") + "--input x.csv", "give it with --context"},
        {model("maf") + "--input x.csv --context c.csv", "c.csv ends after 2 rows"},
        {model("maf") + "--input c.csv --context c.csv",
         "2 columns are in the file, where the flow needs 5"},
        {model("maf") + "--input absent.csv --context c.csv", "absent.csv: cannot open"},
        {model("maf") + "--input x.csv --bogus", "--bogus"},
        {message(case_path("maf", ".json"), " --input x.csv"), "a definition without weights"},
        {message(case_path("maf", ".json"), " --input x.csv --device cuda:99"), "cuda"}};
    for (const auto& [arguments, complaint] : calls) {
        EXPECT_EQ(run("log-prob --output p.csv " + arguments), 2) << arguments;
        EXPECT_TRUE(complains(complaint));
        EXPECT_EQ(read_file(scratch / "p.csv"), "earlier");
        EXPECT_EQ(scratch.file_count(), 3);
    }
}

TEST_F(Program, KeepsTheEarlierFileWhenTheDiskFills) {
    scratch.write("x.npy", "earlier");
    EXPECT_EQ(run("sample" + model("unit_cube") + "--count 100000 --output x.npy", "ulimit -f 64;"),
              2);
    EXPECT_TRUE(complains("x.npy: cannot write"));
    EXPECT_EQ(read_file(scratch / "x.npy"), "earlier");
    EXPECT_EQ(scratch.file_count(), 1);
}

TEST_F(Program, DescribesChecksAndTimesAFlow) {
    EXPECT_EQ(run(message("info ", case_path("nsf_default", ".json"))), 0) << err;
    EXPECT_NE(out.find("parameters:  27663"), std::string::npos) << out;
    EXPECT_EQ(run("check" + model("coupling_rqs")), 0) << out << err;
    // A spline of one bin is the identity, so its gradient is nothing but rounding.
    scratch.write("flat.json", R"({"type": "NSF", "features": 3, "bins": 1})");
    EXPECT_EQ(run("check flat.json"), 0) << out << err;
    EXPECT_EQ(run("devices"), 0);
    EXPECT_EQ(out.find("cpu"), 0);
    EXPECT_EQ(run("bench" + model("maf") + "--rows 7 --ops sample --seconds 0 --json"), 0) << err;
    EXPECT_NE(out.find(R"("op":"sample","peer":"flowgpu","rows":7)"), std::string::npos) << out;
}

}  // namespace
}  // namespace flowgpu::testing
