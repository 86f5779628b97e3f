#include "src/ode/solver_program.hpp"

#include "src/ode/layout.hpp"

namespace flowgpu::ode {
namespace {

using compiler::Gradients;
using compiler::Linker;
using compiler::run_of;
using compiler::Slots;
using kernels::Solver;

/// Gives the solver's runs their buffers, and once the program is linked, their slots.
class Layout {
public:
    Layout(compiler::Builder& builder, const Solver& solver) : builder_(&builder), solver_(solver) {
        for_each_run(solver_, [&](std::int32_t& first, int count) {
            first = static_cast<std::int32_t>(runs_.size());
            runs_.push_back(builder.allocate(count));
        });
        builder.mark(
            runs_, [linked = solver_, runs = runs_](Linker& link, int /*position*/) mutable {
                for_each_run(linked, [&](std::int32_t& first, int) { first = link(runs[first]); });
                link.program().solver = linked;
            });
    }

    Slot operator[](std::int32_t Solver::* run) const { return runs_[solver_.*run]; }

    /// Ends a section, whose results the solver finds in `outputs`.
    void end(kernels::Section Solver::* section,
             const std::vector<std::pair<std::int32_t Solver::*, Slot>>& outputs = {}) const {
        Slots alive = runs_;
        for (const auto& output : outputs) alive.push_back(output.second);
        builder_->mark(alive, [=](Linker& link, int position) {
            // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the first mark set it
            Solver& solver = link.program().solver.value();
            solver.*section = {std::max(solver.setup.end, solver.field.end) + 1, position};
            for (const auto& [field, slot] : outputs) solver.*field = link(slot);
        });
    }

private:
    compiler::Builder* builder_;
    Solver solver_;  ///< its runs hold positions in runs_
    Slots runs_;
};

}  // namespace

void NetworkOde::write_program(compiler::Builder& builder, bool inverse, bool with_trace) const {
    const int features = field.options().features;
    const int context = field.options().context;
    const Gradients gradients = builder.gradients();
    const bool backward = gradients != Gradients::none;
    Solver solver =
        make_solver(options, field.options().trace, features, context, with_trace, backward);
    solver.projection_size = with_trace ? field.projection_size() : 0;
    const Layout layout(builder, solver);
    const nn::Matrix ends{2,
                          0,
                          {},
                          [=, block = times](int end) { return block[inverse ? 1 - end : end]; },
                          !times.extra};
    const NetworkField::Inputs inputs{layout[&Solver::time],
                                      run_of(layout[&Solver::point], features),
                                      run_of(layout[&Solver::context], context),
                                      layout[&Solver::probes], layout[&Solver::projections]};
    const auto emit_field = [&](Gradients by) {
        builder.restart(by);
        if (by == Gradients::none) {
            return field.emit(builder, inputs, with_trace, [&](Slot velocity) {
                layout.end(&Solver::velocity_only, {{&Solver::velocity, velocity}});
            });
        }
        const NetworkField::Outputs outputs = field.emit(builder, inputs, with_trace);
        builder.seed(layout[&Solver::seed] + 1, outputs.velocity, features);
        if (with_trace) builder.seed(layout[&Solver::seed], outputs.trace, 1);
        return outputs;
    };

    builder.restart(Gradients::none);
    builder.product(ends, {}, layout[&Solver::times]);
    if (with_trace) field.project_probes(builder, inputs.probes, inputs.projections);
    layout.end(&Solver::setup);

    const NetworkField::Outputs outputs =
        emit_field(backward ? Gradients::inputs : Gradients::none);
    builder.differentiate();
    layout.end(&Solver::field,
               {{&Solver::velocity, outputs.velocity},
                {&Solver::trace, outputs.trace},
                {&Solver::g_point, backward ? builder.adjoint(layout[&Solver::point]) : Slot{}}});
    if (!backward) return;

    emit_field(gradients);
    builder.seed(layout[&Solver::g_times], nn::product(builder, ends, {}), 2);
    builder.differentiate();
    layout.end(
        &Solver::quadrature,
        {{&Solver::g_context, context > 0 ? builder.adjoint(layout[&Solver::context]) : Slot{}}});
}

}  // namespace flowgpu::ode
