#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

ON_EVERY_BACKEND(CustomParts);

class Sinh : public Transform {
public:
    [[nodiscard]] Tensor call(const Tensor& x) const override { return (exp(x) - exp(-x)) / 2; }
    [[nodiscard]] Tensor inv(const Tensor& y) const override { return log(y + sqrt(y * y + 1)); }
    [[nodiscard]] Tensor log_abs_det_jacobian(const Tensor& /*x*/, const Tensor& y) const override {
        return log1p(y * y) / 2;
    }
};

LazyTransform shift_by_context(LayerSetup& setup) {
    const Mlp network(setup, "net", setup.context(), setup.features(),
                      {{setup.integer("width", 4)}, tanh});
    const Parameter scale = setup.parameter("scale", {setup.features()}, {0.5, 0});
    return [=](const Tensor& context) {
        return ComposedTransform{AffineTransform(network(context), scale()), Sinh()};
    };
}

const std::string mixed_flow = R"({"type": "Flow", "features": 2, "context": 1, "transform": [
    {"type": "coupling", "hidden_features": [4], "activation": "tanh"}, {"type": "Shift", "width": 3}, {"type": "lu"}]})";

TEST_P(CustomParts, RegisteredLayersTrainAndAreSavedAmongFusedOnes) {
    const FlowOptions options{
        .device = device, .dtype = dtype, .types = {{"shift", shift_by_context}}};
    Flow flow = Flow::from_json(mixed_flow, options);
    const Tensor context = random({64, 1}, 1);
    const Tensor x = context + 0.3 * random({64, 2}, 2);
    const TrainOptions training{.steps = 1, .optimizer = {.learning_rate = 0.03}, .validation = 0};
    const double first = fit(flow, {x, context}, training).loss;
    TrainOptions longer = training;
    longer.steps = 60;
    fit(flow, {x, context}, longer);
    EXPECT_LT(negative_log_likelihood(flow, x, context).item(), first - 1);
    EXPECT_NE(flow.named(flow.parameters()).at("transform.transforms.1.scale").to_vector()[0], 0.5);

    const Samples draws = flow.sample_and_log_prob(3, rows_of(context, 0, 2));
    EXPECT_LT(max_error(flow.log_prob(rows_of(draws.x, 1, 1), rows_of(context, 1, 1)),
                        rows_of(draws.log_prob, 1, 1)),
              1e-4);

    const Scratch scratch;
    flow.save(scratch / "m.safetensors");
    EXPECT_TRUE(same_bits(Flow::load(scratch / "m.safetensors", options).log_prob(x, context),
                          flow.log_prob(x, context)));
    EXPECT_ERROR(DefinitionError, Flow::load(scratch / "m.safetensors"), R"(unknown type "shift")");
}

TEST_P(CustomParts, CompositionSumsEachLadjToTheLargestEvent) {
    const Tensor x = random({4, 3, 2}, 1);
    const ComposedTransform composed{AffineTransform(0, 2), DependentTransform(ExpTransform(), 2),
                                     PermutationTransform({1, 0})};
    EXPECT_EQ(composed.event_dim(), 2);
    const Mapped y = composed.call_and_ladj(x);
    EXPECT_LT(max_error(y.ladj, sum(reshape(2 * x, {4, 6}), 1) + 6 * std::log(2)), 1e-5);
    EXPECT_LT(max_error(inverse(composed)(y.value), x), 1e-5);
    EXPECT_ERROR(ShapeError, composed(random({2}, 1)), "events have 2 axes");
}

TEST_P(CustomParts, MatricesBroadcastOverBatches) {
    const Tensor matrices = random({4, 1, 3, 3}, 1, 0.3) + eye(3, dtype, device);
    const Tensor x = random({5, 3}, 2);
    for (const auto& [batched, third] :
         {std::pair<AnyTransform, AnyTransform>{
              LULinearTransform(matrices),
              LULinearTransform(reshape(rows_of(matrices, 2, 1), {3, 3}))},
          {RotationTransform(matrices),
           RotationTransform(reshape(rows_of(matrices, 2, 1), {3, 3}))}}) {
        const Mapped y = batched.call_and_ladj(x);
        EXPECT_EQ(y.ladj.shape(), (Shape{4, 5}));
        EXPECT_LT(max_error(squeeze(rows_of(y.value, 2, 1), 0), third(x)), 1e-5);
        EXPECT_LT(max_error(batched.inv(y.value), broadcast_to(x, {4, 5, 3})), 1e-5);
    }
}

TEST_P(CustomParts, DistributionsHaveZukosShapes) {
    const Tensor contexts = random({4, 1}, 1);
    for (const Flow& flow :
         {Flow::standard_normal(2, {device, dtype}),
          make_flow(R"({"type": "MAF", "features": 2, "context": 1, "hidden_features": [4]})")}) {
        const NormalizingFlow distribution(AdditiveTransform(contexts), flow(contexts));
        const Samples draws = distribution.rsample_and_log_prob(3);
        EXPECT_EQ(draws.x.shape(), (Shape{3, 4, 2}));
        EXPECT_LT(max_error(distribution.log_prob(draws.x), draws.log_prob), 1e-5);
        EXPECT_LT(
            max_error(distribution.transform().inv(distribution.transform()(draws.x)), draws.x),
            1e-5);
    }
}

TEST_P(CustomParts, AMixtureCanBeABase) {
    for (const char* covariance : {R"("full", "tied": true)", R"("spherical")"}) {
        const Flow flow = make_flow(message(
            R"({"type": "Flow", "features": 3, "context": 1, "transform": [{"type": "rotation"}],
            "base": {"type": "gmm", "hidden_features": [3], "activation": "tanh", "covariance_type": )",
            covariance, "}}"));
        const Tensor context = tensor({0.5}).with_grad();
        const Samples draws = flow.rsample_and_log_prob(6, context);
        const Tensor x = draws.x.clone().with_grad();
        EXPECT_LT(max_error(flow.log_prob(x, context), draws.log_prob), 1e-5);
        EXPECT_ERROR(ArgumentError, grad(draws.x, context), "discrete");
        if (single()) continue;
        EXPECT_LT(gradient_error([&] { return flow.log_prob(x, context); },
                                 {x, context, flow.parameters()}),
                  1e-7);
    }
}

}  // namespace
}  // namespace flowgpu::testing
