#include "src/cli/agreement.hpp"

#include <algorithm>
#include <cmath>

#include "src/flows/model.hpp"

namespace flowgpu::cli {
namespace {

/// |a - b| / (1 + |b|), at the row that 95% of rows do better than. A flow can be ill-conditioned
/// at a few points whatever the device does, but a NaN on one side only always counts.
double error_between(const Tensor& actual, const Tensor& expected) {
    const std::vector<double> a = actual.to_vector();
    const std::vector<double> b = expected.to_vector();
    std::vector<double> rows(expected.shape()[0]);
    for (std::size_t i = 0; i < a.size(); ++i) {
        if (std::isnan(a[i]) != std::isnan(b[i])) return std::nan("");
        double& worst = rows[i / (a.size() / rows.size())];
        if (a[i] != b[i] && !std::isnan(a[i]))
            worst = std::max(worst, std::abs(a[i] - b[i]) / (1 + std::abs(b[i])));
    }
    std::ranges::sort(rows);
    return rows[rows.size() * 95 / 100];
}

}  // namespace

Inputs::Inputs(const Flow& flow, std::int64_t rows, std::uint64_t seed)
    : x(Tensor::empty({rows, flow.features()}, flow.dtype(), flow.device())) {
    if (flow.context() > 0)
        context = randn({rows, flow.context()}, seed, flow.dtype(), flow.device());
    flow.sample_into(x, {}, context, seed);
}

std::vector<Agreement> compare_with_float64(const Flow& flow, std::int64_t rows, bool tf32) {
    const Flow exact = flow.to({Device::cpu(), DType::float64});
    const auto widen = [](const Tensor& tensor) {
        return tensor.defined() ? tensor.to(Device::cpu()).to(DType::float64) : tensor;
    };
    const Inputs inputs(flow, rows, 1);
    const Tensor x = widen(inputs.x);
    const Tensor context = widen(inputs.context);
    const double single = tf32 ? 5e-2 : 1e-3;
    // Rounding can change which steps an ODE solver takes, and so its error.
    const double twice = flow.model().segments().empty() ? 1e-8 : 1e-4;
    const double tolerance =
        flow.dtype() == DType::float32 || flow.model().options().mixed_precision ? single : twice;

    const Mapped forward = flow.forward(inputs.x, inputs.context);
    const Mapped exact_forward = exact.forward(x, context);
    const Tensor exact_draws = zeros_like(x);
    exact.sample_into(exact_draws, {}, context, 1);
    const Tensor gradient = widen(grad(flow.log_prob(inputs.x, inputs.context), flow.parameters()));
    const Tensor exact_gradient = grad(exact.log_prob(x, context), exact.parameters());
    return {
        {"log_prob",
         error_between(flow.log_prob(inputs.x, inputs.context), exact.log_prob(x, context)),
         tolerance},
        {"z", error_between(forward.value, exact_forward.value), tolerance},
        {"ladj", error_between(forward.ladj, exact_forward.ladj), tolerance},
        {"inverse",
         error_between(flow.inverse(forward.value, inputs.context).value,
                       exact.inverse(widen(forward.value), context).value),
         10 * tolerance},
        {"sample", error_between(inputs.x, exact_draws), 10 * tolerance},
        {"score",
         error_between(flow.score(inputs.x, inputs.context).gradient,
                       exact.score(x, context).gradient),
         10 * tolerance},
        // One row that rounding moves across a knot or a kink changes the whole sum a little.
        {"gradient",
         sqrt(sum(square(gradient - exact_gradient)) / (sum(square(exact_gradient)) + 1)).item(),
         100 * tolerance}};
}

}  // namespace flowgpu::cli
