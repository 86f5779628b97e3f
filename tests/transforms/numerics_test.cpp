// Inputs on which the textbook formulas fail, with their right values.

#include <numbers>

#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

ON_EVERY_BACKEND(HardInputs);

std::string one_layer(const std::string& layer, int features = 1) {
    return message(R"({"type": "Flow", "features": )", features, R"(, "transform": [)", layer,
                   "]}");
}

TEST_P(HardInputs, RootsAreFoundWhereverTheyLie) {
    EXPECT_LT(
        max_error(
            SOSPolynomialTransform(tensor({-0.9}, {1, 1})).inv(tensor({1, -1e6, not_a_number})),
            {1 / 0.011, -1e6 / 0.011, not_a_number}),
        tolerance(1e-6, 1e-13));
    EXPECT_LT(max_error(MonotonicTransform([](const Tensor& x) {
                            return x * x * x;
                        }).inv(tensor({-27e15, 8})),
                        {-3e5, 2}),
              tolerance(1e-6, 1e-13));
    EXPECT_LT(
        max_error(MonotonicTransform(tanh).inv(tensor({0.5, 2})), {std::atanh(0.5), not_a_number}),
        1e-6);
}

TEST_P(HardInputs, NumericalInversesHaveSmallBackwardErrorWithWildParameters) {
    const int rows = emulated() ? 128 : 5000;
    const Tensor y = random({rows}, 1, 8);
    for (const AnyTransform& transform : std::vector<AnyTransform>{
             SOSPolynomialTransform(random({rows, 3, 5}, 2, 5)),
             BernsteinTransform(random({rows, 9}, 3, 5)),
             BoundedBernsteinTransform(random({rows, 17}, 4, 10)),
             GaussianizationTransform(random({rows, 8}, 5, 5), random({rows, 8}, 6, 2))}) {
        const Tensor x = transform.inv(y);
        const double rounding = tolerance(1e-5, 1e-13);
        const Tensor step = rounding * (1 + abs(x));
        EXPECT_LT(
            max(maximum(transform(x - step) - y, y - transform(x + step)) / (1 + abs(y))).item(),
            rounding);
    }
}

TEST_P(HardInputs, GaussianizationDoesNotSaturate) {
    const Tensor x = tensor({6, 15, -15, 1e4, 0}).with_grad();
    const Mapped y = GaussianizationTransform(tensor({0}), tensor({0})).call_and_ladj(x);
    EXPECT_LT(max_error(y.value, x), tolerance(1e-6, 1e-14));
    EXPECT_LT(max_error(y.ladj, zeros_like(x)), tolerance(1e-6, 1e-14));
    EXPECT_LT(max_error(grad(y.value, x), ones_like(x)), tolerance(1e-6, 1e-14));
    EXPECT_LT(max_error(rows_of(grad(y.ladj, x), 0, 3), {0, 0, 0}), tolerance(2e-5, 1e-13));
}

TEST_P(HardInputs, BernsteinKeepsTinyIncrements) {
    EXPECT_NEAR(BernsteinTransform(tensor({0, -20, -20})).call_and_ladj(tensor({1})).ladj.item(),
                -20.9163, 1e-4);
}

TEST_P(HardInputs, SignedPowerTakesZeroToZero) {
    const Tensor alpha = tensor({-0.5}).with_grad();
    const Tensor y = SignedPowerTransform(alpha)(tensor({0}));
    EXPECT_EQ(y.item(), 0);
    EXPECT_EQ(grad(y, alpha).item(), 0);
}

TEST_P(HardInputs, SoftclipHoldsAtItsBound) {
    const SoftclipTransform softclip(11);
    EXPECT_LT(max_error(softclip.inv(tensor({10.999999F, 11.5})), {1.26878e8, not_a_number}), 1e-5);
    EXPECT_LE(softclip(tensor({371411808})).item(), 11);
}

TEST_P(HardInputs, DrawsThroughTanhHaveFiniteDensities) {
    const Samples draws =
        make_flow(
            one_layer(
                R"({"type": "inverse", "of": {"type": "tanh"}}, {"type": "affine", "scale": 0.1})"))
            .sample_and_log_prob(500);
    EXPECT_EQ(max(abs(draws.x)).item(), 1);
    EXPECT_LT(max(abs(draws.log_prob)).item(), 100);
}

TEST_P(HardInputs, OutsideADomainThereIsNoDensity) {
    for (const char* layer : {R"({"type": "sin"})", R"({"type": "cos"})",
                              R"({"type": "inverse", "of": {"type": "exp"}})",
                              R"({"type": "inverse", "of": {"type": "softplus"}})",
                              R"({"type": "inverse", "of": {"type": "tanh"}})",
                              R"({"type": "inverse", "of": {"type": "sigmoid"}})",
                              R"({"type": "inverse", "of": {"type": "softclip"}})"}) {
        const Flow flow = make_flow(one_layer(
            message(
                layer,
                R"(, {"type": "autoregressive", "hidden_features": [2]}, {"type": "rotation"})"),
            2));
        EXPECT_EQ(flow.log_prob(tensor({-2, 0.5})).item(), -infinity) << layer;
    }
    EXPECT_ERROR(ArgumentError, LULinearTransform(tensor({1, 2, 3, 0}, {2, 2})), "diagonal");
}

TEST_P(HardInputs, TheCircularDensityHasNoJump) {
    const Flow flow = make_flow(R"({"type": "NCSF", "features": 2, "hidden_features": [8]})");
    constexpr double edge = std::numbers::pi - 1e-5;
    EXPECT_NEAR(flow.log_prob(tensor({edge, 1})).item(), flow.log_prob(tensor({-edge, 1})).item(),
                1e-3);
}

TEST(ZukosArchitectures, AreNamedWhenTheWeightsDoNotFit) {
    const Scratch scratch;
    for (const auto& entry : {std::pair<std::string, std::string>{"sospf", R"(, "softclip": 11)"},
                              {"naf", R"(, "softclip": 11)"},
                              {"ncsf", R"(, "periodic": false)"}}) {
        std::string definition = read_file(case_path(entry.first, ".json"));
        definition.erase(definition.find(entry.second), entry.second.size());
        EXPECT_ERROR(DefinitionError,
                     Flow::load(scratch.write("flow.json", definition),
                                case_path(entry.first, ".weights.safetensors")),
                     entry.second.substr(2));
    }
}

TEST_P(HardInputs, SplinesStayFiniteWithParametersUpToTenThousand) {
    // FLOWGPU_SPLINE_ROWS=20000000 makes this the full run of 100 million.
    const char* const asked = std::getenv("FLOWGPU_SPLINE_ROWS");
    const std::int64_t wanted = asked != nullptr && single() ? std::stoll(asked)
                                : emulated()                 ? 400
                                                             : 100'000;
    const std::int64_t rows = std::min<std::int64_t>(wanted, 100'000);
    std::uint64_t seed = 0;
    const auto normal = [&](const Shape& shape) { return randn(shape, ++seed, dtype, device); };
    for (std::int64_t batch = 0; batch < 5 * wanted / rows; ++batch) {
        const double deviation = std::pow(10, batch % 5);
        std::vector<Tensor> inputs{deviation * normal({rows, 8}), deviation * normal({rows, 8}),
                                   deviation * normal({rows, 7})};
        // Knots of either axis, both bounds and their neighbours, tails, and anywhere.
        const Tensor raw = inputs[batch % 2];
        const Tensor choice = rand({rows}, ++seed, dtype, device);
        const Tensor before =
            linspace(0, 1, 8, dtype, device) < expand_dims(rand({rows}, ++seed, dtype, device), 1);
        const Tensor knot =
            10 * sum(softmax(raw / (1 + abs(raw / (std::log(1e3) / 2)))) * before, 1) - 5;
        const Tensor noise = normal({rows});
        inputs.push_back(where(choice < 0.5, knot,
                               where(choice < 0.65, 5 * sign(noise) + 1e-6 * normal({rows}),
                                     where(choice < 0.7, 1e20 * noise, 3 * noise))));
        for (Tensor& input : inputs) input = input.with_grad();

        const MonotonicRQSTransform spline(inputs[0], inputs[1], inputs[2]);
        const Mapped y = spline.call_and_ladj(inputs[3]);
        const Mapped x = spline.inv_and_ladj(inputs[3]);
        for (const Tensor& result : grad({x.value, x.ladj, y.value, y.ladj}, inputs))
            ASSERT_LT(max(abs(result)).item(), infinity);
        ASSERT_LT(max(abs(x.value) + abs(x.ladj) + abs(y.value) + abs(y.ladj)).item(), infinity);
        const NoGrad no_grad;
        const double step = tolerance(4e-6, 8e-15);
        ASSERT_LE(
            max(maximum(spline(x.value - step) - inputs[3], inputs[3] - spline(x.value + step)))
                .item(),
            step)
            << "deviation " << deviation;
    }
}

}  // namespace
}  // namespace flowgpu::testing
