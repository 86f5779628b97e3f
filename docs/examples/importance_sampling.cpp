// Integrate a narrow peak on the unit cube, with a flow that learns where to look. Given a path,
// it saves the flow there, for linking/integrate.cu.

#include <cmath>
#include <numbers>

#include "expect.hpp"

using namespace flowgpu;

int main(int argc, char** argv) {
    // On [-1, 1], a spline of bound 1 maps the box onto itself.
    const std::string spline =
        R"("univariate": {"type": "rqs", "bound": 1, "end_slopes": true}, "hidden_features": [32, 32])";
    Flow flow = Flow::from_json(
        R"({"type": "Flow", "features": 3, "base": {"type": "uniform", "lower": -1, "upper": 1}, "transform": [
        {"type": "affine", "loc": -1, "scale": 2}, {"type": "autoregressive", )" +
        spline + "}]}");

    constexpr double width = 0.08;
    const auto peak = [](const Tensor& x) {
        return exp(-sum(square((x - Tensor::from({0.4, 0.5, 0.6}, {3})) / width), -1) / 2) /
               std::pow(width * std::sqrt(2 * std::numbers::pi), 3);
    };
    const auto loss = [&](std::int64_t step) {
        const Samples draws = flow.sample_and_log_prob(1024, {}, step);
        return variance_loss(flow, draws, peak(draws.x));
    };
    fit(flow, loss,
        {.steps = 400, .optimizer = {.learning_rate = 3e-3, .clip_norm = 1}, .cosine = true});
    if (argc > 1) flow.save(argv[1]);

    const auto variance = [](const Tensor& values) {
        return mean(square(values - mean(values))).item();
    };
    const Samples draws = flow.sample_and_log_prob(100000, {}, 12345);
    const Tensor weights = peak(draws.x) * exp(-draws.log_prob);
    const double gain = variance(peak(rand({100000, 3}, 1))) / variance(weights);
    std::cout << "integral " << mean(weights).item() << ", with a variance " << gain
              << " times below uniform sampling\n";
    expect(std::abs(mean(weights).item() - 1) < 0.01 && gain >= 10,
           "the integral is 1, and cheaply so");
}
