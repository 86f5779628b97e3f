// Fit a flow to a density that is known up to a constant: two Gaussians, at (-2, 0) and (2, 0).

#include <cmath>
#include <numbers>

#include "expect.hpp"

using namespace flowgpu;

int main() {
    Flow flow = Flow::from_json(R"({"type": "NSF", "features": 2, "hidden_features": [32, 32]})");

    // The target gives its own gradient, as one outside the library would. `heat` flattens it.
    const auto target = [](double heat) -> Target {
        return [heat](const Tensor& x) {
            const NoGrad no_grad;
            const Tensor offsets = expand_dims(x, 1) - Tensor::from({-2, 0, 2, 0}, {2, 2});
            const Tensor terms = -2 * sum(square(offsets), -1);
            return Score{logsumexp(terms, 1) / heat,
                         -4 * sum(expand_dims(softmax(terms), -1) * offsets, 1) / heat};
        };
    };
    // This loss is content with one mode, so the target starts hot enough to bridge them.
    const auto loss = [&](std::int64_t step) {
        return reverse_kl(flow, target(std::max(1.0, 8 - static_cast<double>(step) / 50)), 256,
                          step);
    };
    fit(flow, loss, {.steps = 1000, .optimizer = {.learning_rate = 3e-3}, .cosine = true});

    const double divergence =
        reverse_kl(flow, target(1), 20000, 0).item() + std::log(std::numbers::pi);
    const double right = mean(slice(flow.sample(20000), 1, 0, 1) > 0).item();
    std::cout << "KL divergence " << divergence << ", share of the right mode " << right << '\n';
    expect(divergence < 0.05 && std::abs(right - 0.5) < 0.1, "the flow covers both modes");
}
