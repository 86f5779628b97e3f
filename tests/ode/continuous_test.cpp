#include "tests/support/program.hpp"

namespace flowgpu::testing {
namespace {

ON_EVERY_BACKEND(Cnfs);

std::string cnf(const std::string& keys) {
    return R"({"type": "CNF", "features": 3, "activation": "tanh", )" + keys + "}";
}

TEST_P(Cnfs, TheTraceIsThatOfTheJacobianForEveryNetwork) {
    if (single()) GTEST_SKIP() << "differences need float64";
    for (const char* network : {"[]", "[6]", "[6, 5]", "[4, 5, 4]", R"([5], "residual": true)",
                                R"([6, 5], "normalize": true)"}) {
        const Flow flow = make_flow(cnf(message(
            R"("context": 1, "freqs": 1, "train_times": true, "fixed_steps": 12, "hidden_features": )",
            network)));
        const Tensor x = random({3}, 1).with_grad();
        const Tensor context = tensor({0.5}).with_grad();
        const Tensor step = 1e-5 * eye(3, dtype, device);
        const std::vector<double> j =
            ((flow.forward(x + step, context).value - flow.forward(x - step, context).value) / 2e-5)
                .to_vector();
        const double determinant = j[0] * (j[4] * j[8] - j[5] * j[7]) -
                                   j[1] * (j[3] * j[8] - j[5] * j[6]) +
                                   j[2] * (j[3] * j[7] - j[4] * j[6]);
        EXPECT_NEAR(flow.forward(x, context).ladj.item(), std::log(determinant), 1e-6) << network;
        if (emulated() && network[2] != ',') continue;
        EXPECT_LT(gradient_error(
                      [&] { return flow.log_prob(x, context) + flow.inverse(x, context).value; },
                      {x, context, flow.parameters()}),
                  1e-5)
            << network;
    }
}

TEST_P(Cnfs, HutchinsonsMeanConvergesAtTheExpectedRate) {
    const int rows = emulated() ? 256 : 16384;
    const std::string network = R"("fixed_steps": 2, "hidden_features": [8], )";
    const Tensor x = broadcast_to(random({3}, 1), {rows, 3});
    const double exact =
        make_flow(cnf(network + R"("exact": true)")).forward(rows_of(x, 0, 1)).ladj.item();
    for (const char* noise : {"rademacher", "gaussian"}) {
        const auto errors = [&](int probes, std::uint64_t seed = 0) {
            return make_flow(cnf(message(network, R"("exact": false, "noise": ")", noise,
                                         R"(", "probes": )", probes)))
                       .with({seed})
                       .forward(x)
                       .ladj -
                   exact;
        };
        const double deviation = sqrt(mean(square(errors(1)))).item();
        EXPECT_LT(std::abs(mean(errors(1)).item()), 3.5 * deviation / std::sqrt(rows));
        EXPECT_NEAR(sqrt(mean(square(errors(16)))).item() * 4 / deviation, 1, 4 / std::sqrt(rows));
        EXPECT_FALSE(same_bits(errors(1, 1), errors(1)));
    }
}

TEST_P(Cnfs, ProbesBelongToTheirRowsAndGradientsUseTheSameOnes) {
    const Flow flow = make_flow(cnf(
        R"("exact": false, "probes": 2, "noise": "gaussian", "fixed_steps": 8, "freqs": 1, "hidden_features": [6, 6])"));
    const Tensor x = random({5, 3}, 1).with_grad();
    EXPECT_TRUE(same_bits(flow.with({.first_row = 3}).log_prob(rows_of(x, 3, 2)),
                          rows_of(flow.log_prob(x), 3, 2)));
    if (single()) return;
    EXPECT_LT(gradient_error([&] { return flow.log_prob(x); }, {x, flow.parameters()}), 1e-5);
}

TEST_P(Cnfs, AFailedRowTouchesNoOtherRowOrGradient) {
    const Flow flow = load_case("cnf_deep", {device, dtype});
    const Tensor x = random({4, 5}, 1);
    const Tensor context = random({4, 1}, 2);
    const Tensor clean = flow.log_prob(rows_of(x, 0, 2), rows_of(context, 0, 2));
    const Tensor expected = grad(clean, flow.parameters());
    rows_of(x, 2, 1).fill(not_a_number);
    rows_of(context, 3, 1).fill(infinity);
    const Tensor report = Tensor::zeros({4, 3}, dtype, device);
    const Tensor log_prob = flow.with({.report = report}).log_prob(x, context);
    EXPECT_EQ(max_error(log_prob, concatenate({clean, tensor({not_a_number, not_a_number})})), 0);
    EXPECT_EQ(SolveReport::of(report).status.to_vector(), (std::vector<double>{0, 0, 1, 1}));
    EXPECT_LT(relative_error(grad(rows_of(log_prob, 0, 2), flow.parameters()), expected), 1e-6);
}

TEST_P(Cnfs, FinishAtATightToleranceAndMixWithOtherLayers) {
    const Flow flow = make_flow(
        R"({"type": "Flow", "features": 2, "context": 1, "transform": [{"type": "coupling", "hidden_features": [4]},
        {"type": "inverse", "of": {"type": "continuous", "hidden_features": [8], "activation": "silu", "atol": 1e-7, "rtol": 1e-7}}, {"type": "rotation"}]})");
    const Tensor contexts = random({2, 1}, 1);
    const Samples draws = flow.sample_and_log_prob(3, contexts);
    EXPECT_LT(max_error(flow.log_prob(draws.x, broadcast_to(expand_dims(contexts, 1), {2, 3, 1})),
                        draws.log_prob),
              1e-5);
    EXPECT_EQ(flow.log_prob(tensor({infinity, 0}), tensor({0})).item(), -infinity);
}

TEST_P(Cnfs, TrainByEitherLoss) {
    const int steps = emulated() ? 12 : 300;
    const Tensor first = random({512, 1}, 1);
    const Tensor x = concatenate({5 + 2 * first, first + 0.3 * random({512, 1}, 2)});
    for (const auto loss : {TrainOptions::Loss::likelihood, TrainOptions::Loss::flow_matching}) {
        const std::string definition =
            R"({"type": "CNF", "features": 2, "freqs": 1, "hidden_features": [16], "activation": "silu", "exact": false, "rtol": 1e-3})";
        const TrainOptions options{.steps = steps,
                                   .batch_size = emulated() ? 16 : 128,
                                   .loss = loss,
                                   .optimizer = {.learning_rate = 0.03},
                                   .cosine = true,
                                   .validation = 0};
        Flow flow = make_flow(definition);
        fit(flow, {x}, options);
        if (emulated()) {  // too slow to converge, so its graph must take the CPU's first steps
            Flow on_cpu = Flow::from_json(definition, {.dtype = dtype, .random_weights = true});
            fit(on_cpu, {x}, options);
            EXPECT_LT(relative_error(flow.parameters(), on_cpu.parameters()), 1e-3);
        } else {
            EXPECT_NEAR(negative_log_likelihood(flow, x).item(), 2.838 + std::log(0.6), 0.2);
        }
    }
    Flow other = make_flow(R"({"type": "MAF", "features": 2})");
    EXPECT_ERROR(ArgumentError, fit(other, {x}, {.loss = TrainOptions::Loss::flow_matching}),
                 "one continuous layer");
}

TEST_F(Program, SaysWhyAnOdeFailed) {
    scratch.write("cnf.json", R"({"max_steps": 1, )" +
                                  read_file(case_path("cnf_one_hidden", ".json")).substr(1));
    EXPECT_EQ(run(message("sample cnf.json --count 2 --weights ",
                          case_path("cnf_one_hidden", ".weights.safetensors"))),
              3);
    EXPECT_TRUE(complains("row 1: its ODE used up max_steps"));
}

}  // namespace
}  // namespace flowgpu::testing
