// Splines by hand: on given parameters, in a coupling layer, and in a conditional flow.

#include "expect.hpp"

using namespace flowgpu;

namespace {

/// Splits a network's output into the parameters of one spline for each feature.
MonotonicRQSTransform splines(const Tensor& output, std::int64_t bins) {
    const Tensor parameters = reshape(output, {output.shape()[0], -1, 3 * bins - 1});
    return {slice(parameters, -1, 0, bins), slice(parameters, -1, bins, 2 * bins),
            slice(parameters, -1, 2 * bins, 3 * bins - 1)};
}

std::vector<bool> half_mask(int features, bool first_half) {
    std::vector<bool> mask(features, !first_half);
    std::fill_n(mask.begin(), features / 2, first_half);
    return mask;
}

void basic() {
    const MonotonicRQSTransform transform(randn({32, 8}, 1), randn({32, 8}, 2), randn({32, 7}, 3),
                                          /*bound=*/5, /*slope=*/1e-3);
    const Tensor x = randn({32}, 4);  // one number for each spline
    const auto [y, ladj] = transform.call_and_ladj(x);
    expect(close(transform.inv(y), x), "the inverse gives x back");
    expect(close(transform.log_abs_det_jacobian(x, transform(x)), ladj), "both ways give one ladj");
}

void coupling() {
    const Mlp network(8, 8 * 23, {{128, 128}});
    const CouplingTransform transform(
        [=](const Tensor& constant) {
            return DependentTransform(splines(network(constant), 8), 1);
        },
        half_mask(16, true));
    const auto [y, ladj] = transform.call_and_ladj(randn({64, 16}, 1));
    expect(y.shape() == Shape{64, 16} && ladj.shape() == Shape{64},
           "a coupling layer has one ladj for each row");
}

/// Each conditioner reads the constant half and the context.
void conditional_flow() {
    std::vector<Mlp> networks;
    std::vector<Tensor> parameters;
    for (std::uint64_t i = 0; i < 3; ++i) {
        std::ranges::copy(
            networks.emplace_back(5 + 5, 5 * 23, MlpOptions{.hidden_features = {128}, .seed = i})
                .parameters(),
            std::back_inserter(parameters));
    }
    const auto flow = [&](const Tensor& context) {
        std::vector<AnyTransform> layers;
        for (const Mlp& network : networks) {
            const LazyTransform conditioner = [=](const Tensor& constant) {
                return splines(network(concatenate({constant, context})), 8);
            };
            layers.emplace_back(
                CouplingTransform(conditioner, half_mask(10, layers.size() % 2 == 0)));
        }
        return NormalizingFlow(ComposedTransform(layers), Flow::standard_normal(10)(context));
    };

    const Tensor x = 0.5 * randn({32, 10}, 1);
    const Tensor context = randn({32, 5}, 2);
    const auto loss = [&] { return -mean(flow(context).log_prob(x)); };
    const double before = loss().item();
    Adam adam(parameters);
    for (int step = 0; step < 20; ++step) adam.minimize(loss());
    expect(loss().item() < before - 1, "the flow trains through the tape");
}

/// `flowgpu plot --kind spline` draws this for a model.
void tabulate() {
    const MonotonicRQSTransform transform(0.5 * randn({8}, 1), 0.5 * randn({8}, 2),
                                          0.5 * randn({7}, 3), 3);
    const Tensor x = linspace(-4, 4, 17);
    const auto [y, ladj] = transform.call_and_ladj(x);
    write_array("", stack({x, y, ladj}));
    expect(close(take(y, 0, {0, -1}), take(x, 0, {0, -1}), 0),
           "outside its bound a spline is the identity");
}

}  // namespace

int main() {
    basic();
    coupling();
    conditional_flow();
    tabulate();
}
