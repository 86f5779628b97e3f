#include <map>

#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

ON_EVERY_BACKEND(Ops);

/// a has the shape (2, 3, 4) and b (3, 1). Both are positive where an operation needs that.
using Operation = Tensor (*)(const Tensor& a, const Tensor& b);

#define OPERATION(expression)                                                           \
    {#expression,                                                                       \
     []([[maybe_unused]] const Tensor& a, [[maybe_unused]] const Tensor& b) -> Tensor { \
         return expression;                                                             \
     }}

const std::map<std::string, Operation> operations{OPERATION(a + b),
                                                  OPERATION(1 - a - b),
                                                  OPERATION(a * b * 2),
                                                  OPERATION(a / (exp(b) + 1)),
                                                  OPERATION(2 / exp(-a)),
                                                  OPERATION(pow(exp(a), b)),
                                                  OPERATION(pow(a, 3)),
                                                  OPERATION(maximum(a, b)),
                                                  OPERATION(minimum(a, b)),
                                                  OPERATION(clip(a, -0.5, 0.5)),
                                                  OPERATION(where(a > b, a, b)),
                                                  OPERATION(where(a <= 0, 1, a)),
                                                  OPERATION(expm1(a)),
                                                  OPERATION(log(abs(a) + 0.5)),
                                                  OPERATION(log1p(square(a))),
                                                  OPERATION(sqrt(exp(a))),
                                                  OPERATION(sign(a) * a),
                                                  OPERATION(sin(a)),
                                                  OPERATION(cos(a)),
                                                  OPERATION(tanh(a)),
                                                  OPERATION(sigmoid(a)),
                                                  OPERATION(relu(a)),
                                                  OPERATION(leaky_relu(a)),
                                                  OPERATION(elu(a)),
                                                  OPERATION(gelu(a)),
                                                  OPERATION(silu(a)),
                                                  OPERATION(softplus(a)),
                                                  OPERATION(matmul(transpose(a), b)),
                                                  OPERATION(matmul(a, transpose(a))),
                                                  OPERATION(matmul(transpose(b), a)),
                                                  OPERATION(matmul(squeeze(b, 1), a)),
                                                  OPERATION(matmul(squeeze(b, 1), squeeze(b, 1))),
                                                  OPERATION(sum(a)),
                                                  OPERATION(sum(a, 1)),
                                                  OPERATION(mean(a, 0, true)),
                                                  OPERATION(max(a, -1)),
                                                  OPERATION(min(a)),
                                                  OPERATION(logsumexp(a, 1)),
                                                  OPERATION(softmax(a)),
                                                  OPERATION(log_softmax(a, 0)),
                                                  OPERATION(sum_to(a, {3, 1})),
                                                  OPERATION(reshape(transpose(a, 0, 2), {-1, 2})),
                                                  OPERATION(expand_dims(a, 1)),
                                                  OPERATION(broadcast_to(b, {2, 3, 5})),
                                                  OPERATION(slice(a, 2, 1, 4, 2)),
                                                  OPERATION(take(a, 1, {2, 0, 2, -2})),
                                                  OPERATION(gather(a, -1, 3 * (a > 0))),
                                                  OPERATION(concatenate({b, b * b, sum(a, 0)})),
                                                  OPERATION(stack({a, exp(a)}, 1)),
                                                  OPERATION(transpose(a).contiguous()),
                                                  OPERATION(a.clone())};

TEST_P(Ops, MatchFiniteDifferencesOnceAndTwice) {
    const Tensor a = random({2, 3, 4}, 1).with_grad();
    const Tensor b = random({3, 1}, 2).with_grad();
    for (const auto& [name, operation] : operations) {
        const auto once = [&, f = operation] { return f(a, b); };
        // The sine makes even a linear operation's backward pass depend on the inputs.
        const auto twice = [&] {
            const std::vector<Tensor> first = grad({sin(once())}, {a, b}, {.create_graph = true});
            return first[0] + first[1];
        };
        if (!single()) {
            EXPECT_LT(gradient_error(once, {a, b}), 1e-7) << name;
            EXPECT_LT(gradient_error(twice, {a, b}), 1e-5) << name;
            continue;
        }
        // Differences are too coarse in float32, so it is held to float64 instead.
        const Tensor wide = operation(a.to(DType::float64), b.to(DType::float64));
        EXPECT_LT(max_error(once(), wide), 1e-6) << name;
        EXPECT_LT(max_error(grad(sin(once()), a), grad(sin(wide), a)), 2e-5) << name;
    }
}

TEST_P(Ops, MatchTheStandardLibraryAtTheEdges) {
    const std::vector<double> points{-infinity, -1e30F, -700, -20, -1,  -1e-10F,  0,
                                     1e-30F,    0.5,    3,    80,  1e6, infinity, not_a_number};
    const auto check = [&](Tensor (*ours)(const Tensor&), double (*theirs)(double)) {
        const std::vector<double> actual = ours(tensor(points)).to_vector();
        for (std::size_t i = 0; i < points.size(); ++i) {
            const double expected =
                single() ? static_cast<float>(theirs(points[i])) : theirs(points[i]);
            if (actual[i] == expected || (std::isnan(actual[i]) && std::isnan(expected))) continue;
            EXPECT_NEAR(actual[i] / expected, 1, tolerance(5e-7, 1e-15)) << "at " << points[i];
        }
    };
    check(exp, std::exp);
    check(expm1, std::expm1);
    check(log, std::log);
    check(log1p, std::log1p);
    check(sqrt, std::sqrt);
    check(sin, std::sin);
    check(cos, std::cos);
    check(tanh, std::tanh);
    check(sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); });
}

TEST_P(Ops, RearrangeAsNumPyDoes) {
    const Tensor x = tensor({0, 1, 2, 3, 4, 5}, {2, 3});
    using Values = std::vector<double>;
    EXPECT_EQ(slice(x, 1, -3, 3, 2).to_vector(), (Values{0, 2, 3, 5}));
    EXPECT_EQ(take(x, 1, {2, 0}).to_vector(), (Values{2, 0, 5, 3}));
    EXPECT_EQ(gather(x, 0, tensor({1, 0, 1}, {1, 3})).to_vector(), (Values{3, 1, 5}));
    EXPECT_EQ(concatenate({x, max(x, 1, true)}).to_vector(), (Values{0, 1, 2, 2, 3, 4, 5, 5}));
    EXPECT_EQ(stack({sum(x, 1), min(x, 1)}).to_vector(), (Values{3, 0, 12, 3}));
    EXPECT_EQ(where(x >= 2, equal(x, 4), -x).to_vector(), (Values{0, -1, 0, 0, 1, 0}));
    EXPECT_EQ(matmul(eye(2, dtype, device), x).to_vector(), linspace(0, 5, 6).to_vector());
    EXPECT_LT(max_error(logsumexp(tensor({1000, 1000, -infinity, -infinity}, {2, 2}), 1),
                        {1000 + std::log(2), -infinity}),
              1e-7);
    EXPECT_EQ(sum(Tensor::empty({0, 2}, dtype, device), 0).to_vector(), (Values{0, 0}));
}

TEST_P(Ops, ReduceAndMultiplyAtOddSizes) {
    const std::int64_t rows = 9001;
    const Tensor counts = linspace(1, rows, rows, dtype, device);
    EXPECT_LT(max_error(sum(counts), {rows * (rows + 1) / 2.0}), 1e-7);
    EXPECT_EQ(max(broadcast_to(expand_dims(counts, 1), {rows, 19}), 0).to_vector(),
              std::vector<double>(19, rows));

    const Tensor a = random({2, 13, 131}, 1);
    const Tensor b = transpose(random({37, 131}, 2));
    EXPECT_LT(max_error(matmul(a, b), sum(expand_dims(a, -1) * b, -2)), tolerance(2e-5, 1e-13));
}

TEST_P(Ops, DrawTheirDistributions) {
    EXPECT_LT(kolmogorov_smirnov(randn({50, 100}, 1, dtype, device).to_vector(),
                                 [](double x) { return std::erfc(-x / std::sqrt(2)) / 2; }),
              1.95);
    EXPECT_LT(
        kolmogorov_smirnov(rand({5000}, 1, dtype, device).to_vector(), [](double x) { return x; }),
        1.95);
}

TEST_P(Ops, RefuseWhatDoesNotFit) {
    const Tensor x = random({2, 3}, 1);
    EXPECT_ERROR(ShapeError, x + random({2}, 1), "(2, 3) and (2) do not broadcast");
    EXPECT_ERROR(ShapeError, matmul(x, x), "cannot multiply");
    EXPECT_ERROR(ShapeError, reshape(x, {4, -1}), "cannot reshape");
    EXPECT_ERROR(ShapeError, sum(x, 2), "no axis 2");
    EXPECT_ERROR(ShapeError, slice(x, 1, 1, 4), "cannot slice");
    EXPECT_ERROR(ShapeError, take(x, 0, {2}), "no position 2");
    EXPECT_ERROR(ArgumentError, x * x.to(single() ? DType::float64 : DType::float32), "convert it");
    EXPECT_ERROR(ArgumentError, x + Tensor(), "undefined");
}

}  // namespace
}  // namespace flowgpu::testing
