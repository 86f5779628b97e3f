#pragma once

#include "kernels/array/jobs.hpp"
#include "kernels/fused/tile.hpp"
#include "kernels/ode/controller.hpp"
#include "kernels/ode/stepper.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

/// The fused solve's stepper and controller, for one row whose field is evaluated by the host.
template <class T>
FLOWGPU_DEVICE void perform(const SolverPhase& job, std::int64_t row) {
    const Solver& solver = job.solver;
    T* const column = static_cast<T*>(job.scratch) + row;
    const auto pitch = static_cast<std::int32_t>(job.size);
    const auto for_each = [&](int count, auto function) {
        for (int item = 0; item < count; ++item) function(ScalarCursor<T>{column, pitch, item});
    };
    const RowController<T> controller(solver, job.launch, column, pitch, row);
    switch (job.kind) {
        case SolverPhase::Kind::start: return controller.start(0);
        case SolverPhase::Kind::keep_slopes: return keep_slopes(solver, job.index, for_each);
        case SolverPhase::Kind::judge: end_step(solver, for_each); return controller.judge();
        case SolverPhase::Kind::advance:
            for_each(solver.size, [&](auto lane) { move_on(solver, lane); });
            return controller.advance();
        case SolverPhase::Kind::stage:
        case SolverPhase::Kind::node: break;
    }
    const bool node = job.kind == SolverPhase::Kind::node;
    const Combination& combination =
        node ? solver.tableau.node_points[job.index] : solver.tableau.stages[job.index];
    for_each(solver.size, [&](auto lane) { place_point(solver, combination, node, lane); });
    for_each(1, [&](auto lane) { place_time(solver, combination, lane); });
    for_each(solver.backward ? solver.features + 1 : 0, [&](auto lane) {
        place_seed(solver, node ? solver.tableau.node_weights[job.index] : 0, lane);
    });
}

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
