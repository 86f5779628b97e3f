#pragma once

// The arithmetic of a Runge-Kutta step. `lane.item` is a component of y.

#include "kernels/fused/program.hpp"
#include "kernels/math/lane.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

template <class LaneType>
FLOWGPU_INLINE auto weighted_slope(const Solver& solver, const Combination& combination, int item,
                                   const LaneType& lane) {
    using V = decltype(lane.load(0));
    V sum(0);
    FLOWGPU_UNROLL
    for (int j = 0; j < Combination::slopes; ++j) {
        // Slopes without a weight may be left over from another step, and be NaN.
        if (combination.weights[j] != 0)
            sum = fma(V(combination.weights[j]), lane.load(solver.slopes + j * solver.size + item),
                      sum);
    }
    return sum;
}

/// Sets the field's input for a stage. At a node of the quadrature, rows whose step was not
/// accepted stay where they are, so that the field sees finite numbers.
template <class LaneType>
FLOWGPU_INLINE void place_point(const Solver& solver, const Combination& combination, bool node,
                                const LaneType& lane) {
    using V = decltype(lane.load(0));
    const V y = lane.load(solver.y + lane.item);
    V point = fma(lane.of_row(solver.registers + RowRegisters::step),
                  weighted_slope(solver, combination, lane.item, lane), y);
    if (node)
        point = select(lane.of_row(solver.registers + RowRegisters::accepted) == V(0), y, point);
    lane.store(solver.point + lane.item, point);
}

template <class LaneType>
FLOWGPU_INLINE void place_time(const Solver& solver, const Combination& combination,
                               const LaneType& lane) {
    using V = decltype(lane.load(0));
    const V start = lane.load(solver.times);
    const V from = lane.load(solver.registers + RowRegisters::elapsed);
    const V to = lane.load(solver.registers + RowRegisters::target);
    const V elapsed =
        combination.fraction == 1 ? to : fma(V(combination.fraction), to - from, from);
    lane.store(solver.time, start + select(lane.load(solver.times + 1) < start, -elapsed, elapsed));
}

/// Sets the cotangents of the trace (item 0) and of the velocity, from the point. At a node, they
/// carry its share `weight` of the step; at a stage, `weight` is 0.
template <class LaneType>
FLOWGPU_INLINE void place_seed(const Solver& solver, double weight, const LaneType& lane) {
    using V = decltype(lane.load(0));
    V seed = lane.load(solver.point + solver.features + 1 + lane.item);
    if (weight != 0) {
        const V share = V(-weight) * lane.of_row(solver.registers + RowRegisters::step);
        seed = select(lane.of_row(solver.registers + RowRegisters::accepted) == V(0), V(0),
                      seed * share);
    }
    lane.store(solver.seed + lane.item, seed);
}

/// After the last stage: keeps its point, and leaves each component's error as a multiple of its
/// tolerance. That of a cotangent is left whole, and what is not finite gets an infinite one.
template <class LaneType>
FLOWGPU_INLINE void end_step(const Solver& solver, int first, const LaneType& lane) {
    using V = decltype(lane.load(0));
    const int item = first + lane.item;
    const V point = lane.load(solver.point + item);
    const V size = at_least(abs(point), abs(lane.load(solver.y + item)));
    const V slope = weighted_slope(solver, solver.tableau.error, item, lane);
    V error = abs(slope * lane.of_row(solver.registers + RowRegisters::step));
    if (first == 0) {
        // x is held no tighter on the way back, since it returns to the saved trajectory.
        const StepControl& control = solver.control;
        const double rtol = solver.backward ? control.cotangent_rtol : control.rtol;
        const double atol = solver.backward ? at_least(control.atol, rtol / 10) : control.atol;
        error = select(error == V(0), error, error / fma(V(rtol), size, V(atol)));
    }
    lane.store(solver.next + item, point);
    lane.store(solver.errors + item,
               select(abs(slope) + size < V(infinity), at_most(error, V(1e30)), V(infinity)));
}

template <class ForEach>
FLOWGPU_DEVICE void end_step(const Solver& solver, ForEach for_each) {
    const int state = solver.features + 1;
    FLOWGPU_NO_UNROLL
    for (int first = 0; first < solver.size; first += state)
        for_each(state, [&](auto lane) { end_step(solver, first, lane); });
}

/// An accepted step's end, and its last slope, are where the next one starts.
template <class LaneType>
FLOWGPU_INLINE void move_on(const Solver& solver, const LaneType& lane) {
    using V = decltype(lane.load(0));
    const auto stays = lane.of_row(solver.registers + RowRegisters::accepted) == V(0);
    const auto take = [&](int to, int from) {
        lane.store(to + lane.item,
                   select(stays, lane.load(to + lane.item), lane.load(from + lane.item)));
    };
    take(solver.y, solver.next);
    take(solver.slopes, solver.slopes + (Combination::slopes - 1) * solver.size);
}

/// Keeps what the field gave as the slopes of a stage. `for_each` is a tile's, or a loop. Those of
/// stage 0 are kept only by fresh rows: the others have them from their last step.
template <class ForEach>
FLOWGPU_DEVICE void keep_slopes(const Solver& solver, int stage, ForEach for_each) {
    const auto keep = [&](int from, int first, int count, double sign) {
        for_each(from == none ? 0 : count, [&](auto lane) {
            using V = decltype(lane.load(0));
            const int slot = solver.slopes + stage * solver.size + first + lane.item;
            const V slope = V(sign) * lane.load(from + lane.item);
            lane.store(slot,
                       stage == 0
                           ? select(lane.of_row(solver.registers + RowRegisters::fresh) == V(0),
                                    lane.load(slot), slope)
                           : slope);
        });
    };
    keep(solver.velocity, 0, solver.features, 1);
    keep(solver.trace, solver.features, 1, 1);
    keep(solver.g_point, solver.features + 2, solver.features, -1);
}

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
