// A layer of your own in a JSON definition, trained among fused ones.

#include <numbers>

#include "expect.hpp"

using namespace flowgpu;

namespace {

/// y = x + gain tanh(x), with a positive gain for each feature.
LazyTransform bend(LayerSetup& setup) {
    const Parameter log_gain =
        setup.parameter("log_gain", {setup.features()}, {.mean = setup.number("start", -1)});
    return [=](const Tensor& /*context*/) {
        return MonotonicTransform(
            [gain = exp(log_gain())](const Tensor& x) { return x + gain * tanh(x); });
    };
}

}  // namespace

int main() {
    Flow flow = Flow::from_json(
        R"({"type": "Flow", "features": 2, "transform": [{"type": "bend", "start": 0}, {"type": "lu"}]})",
        {.types = {{"bend", bend}}});
    const Tensor noise = randn({2000, 2}, 1);
    const Tensor x = noise * (1 + square(noise));
    const double gaussian =
        1 + std::log(2 * std::numbers::pi * 22);  // the best one, of variance 22
    const double after =
        fit(flow, {x}, {.epochs = 30, .optimizer = {.learning_rate = 0.05}}).best_loss;
    expect(after < gaussian - 0.5, "the layer learns the heavy tails");
    expect(close(flow.inverse(flow.forward(x).value).value, x), "and the flow inverts");
}
