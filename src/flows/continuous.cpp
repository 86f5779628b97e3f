#include "src/flows/continuous.hpp"

#include "kernels/message.hpp"
#include "src/ode/layout.hpp"

namespace flowgpu::flows {
namespace {

int variant_of(Task task, bool with_trace) {
    return (task == Task::inverse ? 2 : 0) + (with_trace ? 1 : 0);
}

/// Not invertible, but a chain runs it all the same.
class Velocity final : public transforms::Layer {
public:
    explicit Velocity(std::shared_ptr<const ode::NetworkOde> ode) : ode_(std::move(ode)) {}

    [[nodiscard]] compiler::Slots emit(compiler::Builder& builder, const transforms::State& state,
                                       bool /*inverse*/) const override {
        const compiler::Slots context(state.context.begin(), state.context.end() - 1);
        return compiler::run_of(
            ode_->field.emit(builder, {state.context.back(), state.features, context}, false)
                .velocity,
            ode_->field.options().features);
    }

private:
    std::shared_ptr<const ode::NetworkOde> ode_;
};

/// Rows [first, first + rows) of a launch.
kernels::Launch part_of(kernels::Launch launch, std::int64_t first, std::int64_t rows) {
    launch.rows = rows;
    launch.first_row += first;
    for (kernels::Array& array : launch.arrays) array.first += first;
    return launch;
}

}  // namespace

Continuous::Continuous(ode::NetworkOde ode, const SegmentSetting& setting)
    : Stage(setting.parameters, ode.field.options().features),
      ode_(std::make_shared<ode::NetworkOde>(std::move(ode))),
      programs_(*setting.parameters,
                {.solves = true, .tf32 = setting.usage.tf32, .kernels = setting.usage.kernels},
                [this](compiler::Builder& builder, int variant) {
                    ode_->write_program(builder, variant / 2 == 1, variant % 2 == 1);
                }),
      field_(std::make_shared<Chain>(
          Chain::Parts{ode_->field.options().features, ode_->field.options().context + 1,
                       std::make_shared<Velocity>(ode_)},
          setting.parameters, setting.usage)) {}

std::string Continuous::kernel_name(const Use& use) const {
    return "ODE solver on " + programs_
                                  .get(variant_of(use.task, use.wants_ladj), use.gradients, 1 << 20,
                                       parameters().flat().device())
                                  .name;
}

/// Any call may leave out its ladj, and a backward solve starts from a forward one without it.
std::size_t Continuous::prepare(const Use& use) const {
    return std::max(programs_.prepare(variant_of(use.task, use.wants_ladj), use.gradients),
                    programs_.prepare(variant_of(use.task, false), Gradients::none));
}

void Continuous::run(Task task, Gradients gradients, const kernels::Launch& launch,
                     const Device& device) const {
    const auto solve = [&](bool with_trace, Gradients by, const kernels::Launch& rows) {
        programs_.get(variant_of(task, with_trace), by, rows.rows, device)
            .executable->run(rows, device);
    };
    // A backward solve needs each row's trajectory, so it takes as many rows as fit in 64 MB.
    // Either way, a solver counts its rows in float32.
    const DType dtype = parameters().flat().dtype();
    const std::int64_t each = kernels::Solver::trajectory_size(ode_->field.options().features);
    const std::int64_t most =
        gradients == Gradients::none
            ? 1 << 24
            : std::max<std::int64_t>(64, (64 << 20) / (each * static_cast<int>(size_of(dtype))));
    for (std::int64_t first = 0; first < launch.rows; first += most) {
        kernels::Launch part = part_of(launch, first, std::min(most, launch.rows - first));
        if (gradients == Gradients::none) {
            solve(part.arrays[ladj].data != nullptr, gradients, part);
            continue;
        }
        const Tensor path = Tensor::empty({part.rows, each}, dtype, device);
        part.arrays[trajectory] = {path.mutable_bytes(), each};
        solve(false, Gradients::none, part);
        solve(part.arrays[g_ladj].data != nullptr, gradients, part);
    }
}

LayerRecipe read_continuous(Options& options, Widths widths) {
    ode::FieldOptions field{widths.features, widths.context, options.integer("freqs", 3, {0, 1024}),
                            read_network(options, false, "elu")};
    field.network.output_gain = 0;
    field.trace = {options.flag("exact", true), options.integer("probes", 1, {1, ode::most_probes}),
                   options.choice("noise", "rademacher", {"rademacher", "gaussian"}) == 1};
    const SolverOptions solver{options.number("atol", 1e-6, {1e-30, 1e30}),
                               options.number("rtol", 1e-5, {0, 1}),
                               options.integer("max_steps", 10000, {1, ode::most_steps}),
                               options.number("min_step", 0, {0, 1e30}),
                               options.number("max_step", 1e30, {1e-30, 1e30}),
                               options.integer("fixed_steps", 0, {0, ode::most_steps}),
                               options.number("gradient_rtol", 0, {0, 1})};
    if (solver.min_step > solver.max_step) options.fail("min_step", "must not be above max_step");
    const bool train_times = options.flag("train_times", false);

    LayerRecipe recipe{
        message("continuous, ", field.trace.exact ? "exact trace" : "Hutchinson's trace",
                ", network"),
        field.network.parameter_count(widths.features + widths.context + 2 * field.frequencies,
                                      widths.features)};
    for (const int width : field.network.hidden_features) recipe.summary += message(' ', width);
    recipe.build_segment = [=](const Site& site, const SegmentSetting& setting) {
        const auto start = [](std::int64_t end) { return static_cast<double>(end); };
        const std::string name = site.name + ".times";
        return std::make_shared<Continuous>(
            ode::NetworkOde{{*site.parameters, site.name, field},
                            solver,
                            train_times ? site.parameters->trainable(name, {2}, start)
                                        : site.parameters->constant(name, {2}, start)},
            setting);
    };
    return recipe;
}

}  // namespace flowgpu::flows
