#pragma once

#include "flowgpu/ode.hpp"
#include "kernels/ode/solver.hpp"

namespace flowgpu::ode {

inline constexpr int most_steps = 10'000'000;  // float32 still counts them exactly
inline constexpr int most_probes = 1024;

/// A solver with everything but its slots and sections. Throws ArgumentError for bad options.
kernels::Solver make_solver(const SolverOptions& options, const TraceOptions& trace, int features,
                            int context, bool with_trace, bool backward);

/// Calls `place(slot, count)` for each run of slots that the solver writes.
template <class Place>
void for_each_run(kernels::Solver& solver, Place place) {
    place(solver.registers, kernels::RowRegisters::count);
    place(solver.y, solver.size);
    place(solver.next, solver.size);
    place(solver.errors, solver.size);
    place(solver.slopes, kernels::Combination::slopes * solver.size);
    place(solver.context_sums, solver.context_size);
    place(solver.times, 2);
    place(solver.time, 1);
    place(solver.point, solver.size);
    place(solver.context, solver.context_size);
    place(solver.probes, solver.probe_size);
    place(solver.projections, solver.projection_size);
    place(solver.seed, solver.features + 1);
    place(solver.g_times, 2);
}

}  // namespace flowgpu::ode
