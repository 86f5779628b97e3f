#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

ON_EVERY_BACKEND(Odes);

Tensor grow(const Tensor& /*t*/, const Tensor& x) { return x; }
Tensor part(const Tensor& x, int i) { return slice(x, -1, i, i + 1); }

TEST_P(Odes, LinearSystemsMatchTheirClosedForms) {
    const Tensor a = tensor({-0.5, 2, -2, -0.5}, {2, 2});
    const Field spiral = [&](const Tensor&, const Tensor& x) { return matmul(x, a); };
    for (const double t : {3.0, -1.5}) {
        const Mapped y =
            FreeFormJacobianTransform(spiral, 0, t).call_and_ladj(tensor({1, 0, 0, 2}, {2, 1, 2}));
        const double c = std::exp(-t / 2) * std::cos(2 * t);
        const double s = std::exp(-t / 2) * std::sin(2 * t);
        EXPECT_LT(max_error(y.value, {c, s, -2 * s, 2 * c}), 1e-5);
        EXPECT_LT(max_error(y.ladj, tensor({-t, -t}, {2, 1})), 1e-6);
    }
}

TEST_P(Odes, FixedStepsShowOrderFive) {
    if (single()) GTEST_SKIP() << "rounding hides the order in float32";
    const Field field = [](const Tensor& t, const Tensor& x) { return x * cos(t); };
    const auto error = [&](int steps) {
        return std::abs(odeint(field, tensor({1}), 0, 2, {.fixed_steps = steps}).item() -
                        std::exp(std::sin(2)));
    };
    EXPECT_NEAR(std::log2(error(16) / error(32)), 5, 0.2);
}

// SciPy's DOP853 at a tolerance of 1e-13 gave the expected values.
TEST_P(Odes, VanDerPolAndArenstorfMatchSciPy) {
    const SolverOptions tight{.atol = tolerance(1e-7, 1e-10), .rtol = tolerance(1e-7, 1e-10)};
    const Field van_der_pol = [](const Tensor&, const Tensor& y) {
        return concatenate({part(y, 1), 2 * (1 - square(part(y, 0))) * part(y, 1) - part(y, 0)});
    };
    EXPECT_LT(max_error(odeint(van_der_pol, tensor({2, 0}), 0, 10, tight),
                        {0.8415536521971513, -1.089047856825043}),
              tolerance(1e-5, 1e-9));

    const Field arenstorf = [](const Tensor&, const Tensor& y) {
        constexpr double moon = 0.012277471;
        const auto pull = [&](double mass, double at) {
            const Tensor away =
                slice(y, 0, 0, 2) - Tensor::from({at, 0}, {2}, y.dtype(), y.device());
            return mass * away * pow(sum(square(away)), -1.5);
        };
        const Tensor turning = concatenate({2 * part(y, 3), -2 * part(y, 2)});
        return concatenate({slice(y, 0, 2, 4), slice(y, 0, 0, 2) + turning - pull(1 - moon, -moon) -
                                                   pull(moon, 1 - moon)});
    };
    EXPECT_LT(
        max_error(
            odeint(arenstorf, tensor({0.994, 0, 0, -2.00158510637908252}), 0, 10, tight),
            {-0.8398071663390609, 0.44683141710218854, 0.3737425356148948, -0.14966964466470267}),
        tolerance(2e-3, 1e-7));
}

TEST_P(Odes, BadRowsFailAloneWithTheirReasons) {
    const Tensor rate = tensor({1}).with_grad();
    const Field field = [&](const Tensor&, const Tensor& x) { return rate * x * x; };
    const Tensor x = tensor({0.5, 2, not_a_number}, {3, 1}).with_grad();
    SolveReport report;
    const Tensor y = odeint(field, x, 0, 1, {}, &report);
    EXPECT_LT(max_error(y, {1, not_a_number, not_a_number}), 1e-5);
    using enum SolveStatus;
    const auto code = [](SolveStatus status) { return static_cast<double>(status); };
    EXPECT_EQ(report.status.to_vector(),
              (std::vector{code(solved), code(step_too_small), code(not_finite)}));
    EXPECT_TRUE(same_bits(rows_of(y, 0, 1), odeint(field, rows_of(x, 0, 1), 0, 1)));

    const std::vector<Tensor> gradients = grad({rows_of(y, 0, 1)}, {x, rate});
    EXPECT_LT(max_error(gradients[0], {4, 0, 0}), 1e-3);
    EXPECT_LT(max_error(gradients[1], {1}), 1e-3);

    EXPECT_TRUE(std::isnan(odeint(grow, tensor({1}), 0, 10, {.max_steps = 3}, &report).item()));
    EXPECT_EQ(report.status.item(), code(out_of_steps));
}

TEST_P(Odes, StepLimitsHold) {
    SolveReport report;
    odeint(grow, tensor({0}), 0, 1, {.max_step = 0.03}, &report);
    EXPECT_EQ(report.steps.item(), 34);
    EXPECT_TRUE(std::isnan(odeint(grow, tensor({1}), 0, 10, {.min_step = 2}).item()));
    EXPECT_ERROR(ArgumentError, odeint(grow, tensor({1}), 0, 1, {.atol = 0, .rtol = 0}),
                 "not both 0");
    EXPECT_ERROR(ShapeError,
                 odeint([](const Tensor& t, const Tensor&) { return t; }, tensor({1, 2}), 0, 1),
                 "the field gave the shape (1)");
}

TEST_P(Odes, TheGradientHasItsOwnErrorControl) {
    const Tensor x = tensor({0}).with_grad();
    const Tensor y = odeint([](const Tensor&, const Tensor& at) { return -10 * at; }, x, 0, 1);
    EXPECT_NEAR(grad(y, x).item() / std::exp(-10), 1, 2e-3);
}

TEST_P(Odes, GradientsHoldWhereTheFieldIsUnstableInReverse) {
    const Tensor rate = tensor({40}).with_grad();
    const Tensor y =
        odeint([&](const Tensor& t, const Tensor& x) { return rate * (t - x); }, tensor({1}), 0, 1);
    EXPECT_NEAR(grad(y, rate).item() * 1600, 1, 1e-2) << "y is 1 - 1 / rate";
}

TEST_P(Odes, BothEndTimesHaveGradients) {
    for (const double end : {1.0, 0.0, -1.0}) {
        const Tensor x = tensor({1}).with_grad();
        const Tensor t0 = tensor({0}).with_grad();
        const Tensor t1 = tensor({end}).with_grad();
        const Mapped y = FreeFormJacobianTransform(grow, t0, t1).call_and_ladj(x);
        const double e = std::exp(end);
        EXPECT_LT(max_error(concatenate(grad({y.value}, {x, t0, t1})), {e, -e, e}), 1e-4);
        EXPECT_LT(max_error(concatenate(grad({y.ladj}, {x, t0, t1})), {0, -1, 1}), 1e-6);
    }
    EXPECT_EQ(odeint(grow, tensor({1.25}), 3, 3).item(), 1.25);
}

TEST_P(Odes, AFieldThatIgnoresXHasNoTrace) {
    const Mapped y = FreeFormJacobianTransform([](const Tensor& t, const Tensor&) {
                         return concatenate({t, t * t});
                     }).call_and_ladj(tensor({0, 1}));
    EXPECT_LT(max_error(y.value, {0.5, 4.0 / 3}), 1e-6);
    EXPECT_EQ(y.ladj.item(), 0);
}

TEST_P(Odes, EitherTraceIsDifferentiable) {
    if (single()) GTEST_SKIP() << "differences need float64";
    const Tensor x = random({2, 2}, 1).with_grad();
    const Tensor weight = random({2, 2}, 2).with_grad();
    for (const TraceOptions& trace : {TraceOptions{}, {false, 2, true}}) {
        EXPECT_LT(gradient_error(
                      [&] {
                          const Tensor shift = sum(weight, 0);  // captured, but not a leaf
                          const Field field = [weight, shift](const Tensor& t, const Tensor& at) {
                              return tanh(matmul(at, weight) + t * shift);
                          };
                          const Mapped y =
                              FreeFormJacobianTransform(field, 0, 0.3, {.fixed_steps = 3}, trace)
                                  .inv_and_ladj(x);
                          return y.value + expand_dims(y.ladj, -1);
                      },
                      {x, weight}),
                  1e-5);
    }
}

}  // namespace
}  // namespace flowgpu::testing
