#include "src/ode/layout.hpp"

#include <algorithm>
#include <cmath>

#include "flowgpu/error.hpp"
#include "kernels/fused/program.hpp"
#include "kernels/message.hpp"
#include "kernels/ode/dormand_prince.hpp"

namespace flowgpu {

const char* describe(SolveStatus status) {
    switch (status) {
        case SolveStatus::solved: return "it was solved";
        case SolveStatus::not_finite: return "its state or the vector field is not finite";
        case SolveStatus::step_too_small:
            return "its ODE needs steps below the smallest, as when a solution blows up";
        case SolveStatus::out_of_steps: return "its ODE used up max_steps";
    }
    return "unknown";
}

SolveReport SolveReport::of(const Tensor& rows) {
    const auto column = [&](int i) { return squeeze(slice(rows, -1, i, i + 1), -1); };
    return {column(0), column(1), column(2)};
}

namespace ode {

kernels::Solver make_solver(const SolverOptions& options, const TraceOptions& trace, int features,
                            int context, bool with_trace, bool backward) {
    const auto require = [](bool condition, const std::string& rule) {
        if (!condition) throw ArgumentError(rule);
    };
    require(options.atol >= 0 && options.rtol >= 0 && options.atol + options.rtol > 0 &&
                std::isfinite(options.atol + options.rtol),
            "atol and rtol must be finite, not negative, and not both 0");
    require(options.gradient_rtol >= 0 && options.gradient_rtol <= 1,
            "gradient_rtol must be from 0 to 1");
    require(options.max_steps >= 1 && options.max_steps <= most_steps,
            message("max_steps must be from 1 to ", most_steps));
    require(options.fixed_steps >= 0 && options.fixed_steps <= most_steps,
            message("fixed_steps must be from 0 to ", most_steps));
    require(options.min_step >= 0 && options.max_step > 0 && options.min_step <= options.max_step,
            "min_step must be from 0 to max_step, which must be positive");
    require(trace.probes >= 1 && trace.probes <= most_probes,
            message("probes must be from 1 to ", most_probes));

    // A solver that shares its steps holds most rows far below the tolerance. A row on its own
    // needs a tighter one to be as accurate. Gradients need fewer digits than values.
    constexpr double tightening = 0.7;
    const double by_default =
        std::min(0.05 * std::sqrt(options.rtol > 0 ? options.rtol : options.atol), 0.1);
    const double cotangent_rtol = options.gradient_rtol > 0 ? options.gradient_rtol : by_default;
    return {.tableau = kernels::dormand_prince(),
            .control = {tightening * options.atol, tightening * options.rtol, cotangent_rtol,
                        options.min_step, options.max_step, options.max_steps, options.fixed_steps},
            .backward = backward,
            .noise = trace.gaussian ? kernels::Noise::normal : kernels::Noise::sign,
            .features = features,
            .size = (backward ? 2 : 1) * (features + 1),
            .context_size = context,
            .probe_size = with_trace && !trace.exact ? trace.probes * features : 0,
            .trace = kernels::none,
            .g_point = kernels::none};
}

}  // namespace ode
}  // namespace flowgpu
