#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

Tensor leaf(double value) { return Tensor::full({}, value, DType::float64).with_grad(); }

TEST(Tape, BackwardAddsUpInTheLeaves) {
    const Tensor x = leaf(3);
    EXPECT_FALSE(x.grad().defined());
    backward(x * x + x);
    backward(2 * x);
    EXPECT_EQ(x.grad().item(), 9);
}

TEST(Tape, IsLeftByDetachAndNoGrad) {
    const Tensor x = leaf(3);
    EXPECT_EQ(grad(x * x.detach(), x).item(), 3);
    EXPECT_EQ(grad(leaf(1) * 2, x).item(), 0);
    const NoGrad no_grad;
    EXPECT_FALSE((x * x).requires_grad());
}

TEST(Tape, GivesGradientsByIntermediateTensors) {
    const Tensor x = leaf(2);
    const Tensor y = x * x;
    const std::vector<Tensor> gradients = grad({y * y + x}, {y, x});
    EXPECT_EQ(gradients[0].item(), 8);
    EXPECT_EQ(gradients[1].item(), 33);
}

TEST(Tape, SurvivesALongChain) {
    const Tensor x = leaf(0);
    Tensor y = x;
    for (int i = 0; i < 100'000; ++i) y = y + x;
    EXPECT_EQ(grad(y, x).item(), 100'001);
}

TEST(Tape, RefusesWhatWouldBeWrong) {
    const Tensor x = leaf(3);
    const Tensor y = x * x;
    x.fill(4);
    EXPECT_ERROR(ArgumentError, grad(y, x), "written to");
    EXPECT_ERROR(ArgumentError, grad(y, x.detach()), "with_grad");

    const Tensor row = Tensor::zeros({2}).with_grad();
    const Tensor log_prob = Flow::from_json(R"({"type": "MAF", "features": 2})").log_prob(row);
    EXPECT_ERROR(ArgumentError, grad(log_prob, row, {.create_graph = true}),
                 "a fused layer of a flow cannot be differentiated twice");
}

ON_EVERY_BACKEND(FusedNodes);

TEST_P(FusedNodes, DrawsAreDifferentiableByContextAndParameters) {
    if (single()) GTEST_SKIP() << "differences need float64";
    const Flow flow = make_flow(
        R"({"type": "Flow", "features": 3, "context": 2, "base": {"type": "uniform", "lower": -2, "upper": 2}, "transform": [
        {"type": "autoregressive", "univariate": {"type": "rqs", "bins": 3}, "hidden_features": [5, 4], "residual": true, "activation": "silu"},
        {"type": "lu"}, {"type": "rotation"}, {"type": "coupling", "hidden_features": [4], "normalize": true, "activation": "softplus"}]})");
    for (const Tensor& context : {random({2}, 1).with_grad(), random({3, 2}, 1).with_grad()}) {
        EXPECT_LT(gradient_error(
                      [&] {
                          const Samples draws = flow.rsample_and_log_prob(5, context, 7);
                          return draws.x + expand_dims(draws.log_prob, -1);
                      },
                      {context, flow.parameters()}),
                  1e-6);
    }
    EXPECT_FALSE(flow.sample(1, random({2}, 1)).requires_grad());
}

TEST_P(FusedNodes, AnInfiniteInputToASplineHasFiniteGradients) {
    const Tensor widths = random({8}, 1).with_grad();
    const Tensor x = tensor({infinity, -infinity, 5}).with_grad();
    const Mapped mapped =
        MonotonicRQSTransform(widths, random({8}, 2), random({7}, 3)).call_and_ladj(x);
    const std::vector<Tensor> gradients = grad({mapped.value, mapped.ladj}, {x, widths});
    EXPECT_EQ(gradients[0].to_vector(), std::vector<double>(3, 1));
    EXPECT_EQ(gradients[1].to_vector(), std::vector<double>(8, 0));
}

}  // namespace
}  // namespace flowgpu::testing
