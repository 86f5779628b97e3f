#include <sys/resource.h>

#include <numbers>
#include <numeric>

#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

ON_EVERY_BACKEND(Flows);

const std::string small_nsf =
    R"({"type": "NSF", "features": 3, "context": 2, "transforms": 2, "bins": 4, "hidden_features": [12]})";

TEST_P(Flows, AnInfiniteInputHasNoDensityAndANaNFailsAlone) {
    const Flow flow = make_flow(small_nsf);
    const Tensor context = random({2}, 1);
    const std::vector<double> log_prob =
        flow.log_prob(tensor({0, 1, 2, infinity, 0, 0, 0, -infinity, 0, 0, not_a_number, infinity,
                              0, 1, 2},
                             {5, 3}),
                      context)
            .to_vector();
    EXPECT_EQ(log_prob[0], flow.log_prob(tensor({0, 1, 2}), context).item());
    EXPECT_EQ(log_prob[1], -infinity);
    EXPECT_EQ(log_prob[2], -infinity);
    EXPECT_TRUE(std::isnan(log_prob[3]));
    EXPECT_EQ(log_prob[4], log_prob[0]);
}

TEST_P(Flows, APointOutsideTheSupportHasNoDensity) {
    const std::vector<double> log_prob =
        load_case("unit_cube", {device, dtype})
            .log_prob(tensor({0.5, 0.5, 0.5, 1.5, 0, 1, 0, 1}, {2, 4}))
            .to_vector();
    EXPECT_EQ(log_prob[0], -infinity);
    EXPECT_NEAR(log_prob[1], 0, 1e-6);
}

TEST_P(Flows, AContextOfOneRowServesAll) {
    const Flow flow = make_flow(small_nsf);
    const Tensor x = random({2, 5, 3}, 1);
    const Tensor row = random({2}, 2);
    const Tensor repeated = Tensor::view(row.bytes(), dtype, {2, 5, 2}, device, {0, 0, 1}).clone();
    EXPECT_EQ(flow.log_prob(x, row).shape(), (Shape{2, 5}));
    EXPECT_TRUE(same_bits(flow.log_prob(x, row), flow.log_prob(x, repeated)));
}

TEST_P(Flows, DrawsComeContextByContextWithTheirDensities) {
    const Flow flow = make_flow(small_nsf);
    const Tensor contexts = random({3, 2}, 1);
    const Samples samples = flow.sample_and_log_prob(7, contexts, 5);
    ASSERT_EQ(samples.x.shape(), (Shape{3, 7, 3}));
    for (int i = 0; i < 3; ++i) {
        const Tensor again = flow.log_prob(rows_of(samples.x, i, 1), rows_of(contexts, i, 1));
        EXPECT_LT(max_error(again, rows_of(samples.log_prob, i, 1)), tolerance(2e-5, 1e-12));
    }
    EXPECT_TRUE(same_bits(flow.sample(7, contexts, 5), samples.x));
    EXPECT_FALSE(same_bits(flow.sample(7, contexts, 6), samples.x));
}

TEST_P(Flows, DrawsAreTheSameOnEveryBackendUpToRounding) {
    const Flow flow = load_case("nsf_unconditional", {device, dtype});
    EXPECT_LT(max_error(flow.sample(50, {}, 3),
                        flow.to({Device::cpu(), DType::float64}).sample(50, {}, 3)),
              tolerance(1e-4, 1e-11));
}

TEST_P(Flows, BasesGiveTheirDistributions) {
    constexpr int count = 20000;
    const auto columns = [&](const std::string& base) {
        const std::vector<double> draws =
            make_flow(R"({"type": "Flow", "features": 3, "transform": [], "base": )" + base + "}")
                .sample(count)
                .to_vector();
        std::vector<std::vector<double>> split(3);
        for (std::size_t i = 0; i < draws.size(); ++i) split[i % 3].push_back(draws[i]);
        return split;
    };
    const auto normal = columns(R"({"type": "normal", "loc": 1, "scale": 2})");
    for (const auto& column : normal) {
        EXPECT_LT(
            kolmogorov_smirnov(
                column, [](double x) { return std::erfc((1 - x) / 2 / std::numbers::sqrt2) / 2; }),
            1.95);
    }
    const double covariance =
        std::inner_product(normal[0].begin(), normal[0].end(), normal[1].begin(), 0.0) / count - 1;
    EXPECT_LT(std::abs(covariance), 4 * std::sqrt(24.0 / count));
    for (const auto& column : columns(R"({"type": "uniform", "lower": -1, "upper": 3})")) {
        EXPECT_LT(kolmogorov_smirnov(column, [](double x) { return (x + 1) / 4; }), 1.95);
    }
}

TEST_P(Flows, PaddedRowsAreReadAndWrittenInPlace) {
    const Flow flow = load_case("nsf_unconditional", {device, dtype});
    const auto padded = [&](const Tensor& memory) {
        return Tensor::view(static_cast<const char*>(memory.bytes()) + size_of(dtype), dtype,
                            {40, 6}, device, {9, 1});
    };
    const Tensor in = random({40, 9}, 1);
    const Tensor out = Tensor::full({40, 9}, 7, dtype, device);
    flow.forward_into(padded(out), {}, padded(in));
    EXPECT_TRUE(same_bits(padded(out), flow.forward(padded(in).clone()).value));
    padded(out).fill(7);
    EXPECT_EQ(out.to_vector(), std::vector<double>(360, 7));
}

TEST_P(Flows, FollowChangesToTheirParameters) {
    const Flow flow = make_flow(
        R"({"type": "Flow", "features": 2, "transform": [{"type": "lu"}, {"type": "rotation"}]})");
    const Tensor x = tensor({1, 2});
    EXPECT_TRUE(flow.is_fresh());
    EXPECT_EQ(flow.forward(x).ladj.item(), 0) << "lu starts at the identity";
    flow.parameters().copy_from(tensor({2, 0, 0, 3, 0, std::numbers::pi / 2, 0, 0}));
    EXPECT_FALSE(flow.is_fresh());
    EXPECT_LT(max_error(flow.forward(x).value, {6, -2}), tolerance(1e-6, 1e-14));
    EXPECT_NEAR(flow.forward(x).ladj.item(), std::log(6), 1e-6);
}

TEST_P(Flows, ARotationByAHugeAngleIsStillOrthogonal) {
    const Flow flow =
        make_flow(R"({"type": "Flow", "features": 2, "transform": [{"type": "rotation"}]})");
    flow.parameters().copy_from(tensor({0, 1e6, 0, 0}));
    EXPECT_LT(max_error(flow.forward(tensor({1, 0, 0, 1}, {2, 2})).value,
                        {std::cos(1e6), -std::sin(1e6), std::sin(1e6), std::cos(1e6)}),
              tolerance(1e-7, 1e-9));
}

TEST_P(Flows, RunOnAnotherStream) {
    const Flow flow = make_flow(small_nsf);
    const Stream stream(device);
    const Tensor x = random({9, 3}, 1);
    const Tensor context = random({9, 2}, 2);
    const Tensor elsewhere =
        flow.log_prob(x.to(stream.device()), context.to(stream.device())).to(Device::cpu());
    EXPECT_TRUE(same_bits(elsewhere, flow.log_prob(x, context)));
}

TEST_P(Flows, TakeEveryActivationAndNetworkShape) {
    const Tensor x = random({5, 4}, 1);
    for (const char* activation :
         {"relu", "leaky_relu", "elu", "gelu", "silu", "softplus", "tanh"}) {
        for (
            const char* keys :
            {R"("type": "MAF", "residual": true, "hidden_features": [9, 5, 5])",
             R"("type": "MAF", "hidden_features": [])",
             R"("type": "NICE", "residual": true, "normalize": true, "bias": false, "hidden_features": [3, 17])"}) {
            const Flow flow =
                make_flow(message(R"({"features": 4, "transforms": 2, "activation": ")", activation,
                                  "\", ", keys, '}'));
            const Mapped z = flow.forward(x);
            EXPECT_LT(max_error(flow.inverse(z.value).value, x), tolerance(1e-4, 1e-12))
                << activation << keys;
        }
    }
}

TEST_P(Flows, RefuseWrongArguments) {
    const Flow flow = make_flow(small_nsf);
    const Tensor x = random({4, 3}, 1);
    EXPECT_ERROR(ShapeError, flow.log_prob(random({4, 1}, 1), random({2}, 1)),
                 "x has the shape (4, 1), but the flow needs (..., 3)");
    EXPECT_ERROR(ShapeError, flow.log_prob(x), "needs a context of 2");
    EXPECT_ERROR(ShapeError, flow.log_prob(x, random({3, 2}, 1)),
                 "must have (4, 2), or be one row");
    EXPECT_ERROR(ShapeError, flow.log_prob_into(random({5}, 1), x, random({2}, 1)),
                 "must have (4)");
    EXPECT_ERROR(ShapeError, make_flow(R"({"type": "MAF", "features": 3})").log_prob(x, x),
                 "the flow has none");
    EXPECT_ERROR(ArgumentError,
                 flow.log_prob(x.to(single() ? DType::float64 : DType::float32), random({2}, 1)),
                 "convert it");
    EXPECT_ERROR(ArgumentError, flow.sample(-1, random({2}, 1)), "-1 samples");
}

TEST(NarrowMasks, LeaveNoFeatureWithoutInfluence) {
    const Flow flow = Flow::from_json(
        R"({"type": "MAF", "features": 200, "transforms": 1, "activation": "tanh"})",
        {.dtype = DType::float64});
    std::vector<double> x(200 * 200, 0);
    for (int row = 1; row < 200; ++row) x[row * 200 + row - 1] = 1;
    const std::vector<double> z =
        flow.forward(Tensor::from(x, {200, 200}, DType::float64)).value.to_vector();
    for (int row = 1; row < 200; ++row)
        EXPECT_NE(z[row * 200 + 199], z[199]) << "feature " << row - 1;
}

TEST(Workspace, DoesNotGrowWithTenMillionRows) {
    constexpr std::int64_t rows = 10'000'000;
    const Flow flow = Flow::from_json(
        R"({"type": "MAF", "features": 2, "transforms": 1, "hidden_features": [8]})");
    const Tensor x = Tensor::zeros({rows, 2});
    const Tensor log_prob = Tensor::zeros({rows});
    const auto peak_megabytes = [] {
        rusage usage{};
        getrusage(RUSAGE_SELF, &usage);
        return usage.ru_maxrss / 1024;
    };
    const auto before = peak_megabytes();
    flow.sample_into(x, {});
    flow.log_prob_into(log_prob, x);
    EXPECT_LT(peak_megabytes() - before, 8);
    EXPECT_TRUE(same_bits(rows_of(log_prob, rows - 1, 1), flow.log_prob(rows_of(x, rows - 1, 1))));
}

}  // namespace
}  // namespace flowgpu::testing
