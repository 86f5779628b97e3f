#pragma once

#include "kernels/fused/interpreter.hpp"
#include "kernels/ode/controller.hpp"
#include "kernels/ode/stepper.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

/// Sets what the field reads at a stage, or with a `weight`, at a node of the quadrature.
template <Tile TileType>
FLOWGPU_STEP void prepare_field(const TileType tile, const Solver& solver,
                                const Combination& combination, double weight) {
    tile.for_each(solver.size,
                  [&](auto lane) { place_point(solver, combination, weight != 0, lane); });
    tile.for_each(1, [&](auto lane) { place_time(solver, combination, lane); });
    tile.barrier();
    if (!solver.backward) return;
    tile.for_each(solver.features + 1, [&](auto lane) { place_seed(solver, weight, lane); });
    tile.barrier();
}

template <Tile TileType>
FLOWGPU_STEP void take_slopes(const TileType tile, const Solver& solver, int stage) {
    keep_slopes(solver, stage, [&](int count, auto function) { tile.for_each(count, function); });
    tile.barrier();
}

template <Tile TileType>
FLOWGPU_STEP void measure_errors(const TileType tile, const Solver& solver) {
    end_step(solver, [&](int count, auto function) { tile.for_each(count, function); });
    tile.barrier();
}

template <Tile TileType>
FLOWGPU_STEP void take_steps(const TileType tile, const Solver& solver) {
    tile.for_each(solver.size, [&](auto lane) { move_on(solver, lane); });
    tile.barrier();
}

/// Adds a node's gradient by the context. That by the times belongs to the step, not to each node.
template <Tile TileType>
FLOWGPU_STEP void take_gradients(const TileType tile, const Solver& solver) {
    tile.for_each(solver.context_size, [&](auto lane) {
        lane.store(solver.context_sums + lane.item, lane.load(solver.context_sums + lane.item) +
                                                        lane.load(solver.g_context + lane.item));
    });
    clear(tile, {2, solver.g_times});
    tile.barrier();
}

/// Solves `rows` rows of the launch, from the tile's first on. All lanes go through the stages
/// together, each with its own step, and a lane whose row has ended takes the next that waits.
template <bool Gradients, Tile TileType>
FLOWGPU_DEVICE void solve(const TileType& tile, const Solver& solver, int rows) {
    using T = typename TileType::Scalar;
    constexpr int stages = Combination::slopes;
    const int active = solver.registers + RowRegisters::active;
    const auto controller = [&](int lane) {
        return RowController<T>(solver, *tile.launch, tile.scratch + lane, tile.pitch, tile.first);
    };
    const bool quadrature =
        solver.backward && (solver.context_size > 0 || tile.program.gradient_size > 0);

    // Each turn of the loop runs one section, so that the interpreter is inlined once. A step is
    // turns 0 to 6, for the stages, and then one for each node. Turn -1 is the setup.
    clear(tile, {tile.program.slots, 0});
    tile.barrier();
    for (int turn = -1, started = 0;;) {
        const int node = turn - stages;
        if (turn >= 0) {
            prepare_field(tile, solver,
                          node < 0 ? solver.tableau.stages[turn] : solver.tableau.node_points[node],
                          node < 0 ? 0 : solver.tableau.node_weights[node]);
        }
        const bool weightless = turn == 1 && !solver.backward;
        interpret<Repertoire{false, Gradients}>(tile, turn < 0     ? solver.setup
                                                      : weightless ? solver.velocity_only
                                                      : node < 0   ? solver.field
                                                                   : solver.quadrature);
        if (turn >= 0) node < 0 ? take_slopes(tile, solver, turn) : take_gradients(tile, solver);
        if (turn == stages - 1) {
            measure_errors(tile, solver);
            tile.for_each_row([&](int lane) { controller(lane).judge(); });
            tile.barrier();
        }
        ++turn;
        if (started > 0 && turn < stages + (quadrature ? Tableau::nodes : 0)) continue;

        take_steps(tile, solver);
        tile.for_each_row([&](int lane) { controller(lane).advance(); });
        const int idle = tile.count_zeros(active);
        if (started == rows && idle == tile.rows) return;
        // New rows cost everyone a stage for their first slope, so they start a few at a time.
        turn = started < rows && 8 * idle >= tile.rows ? -1 : 1;
        if (turn == 1) continue;
        tile.for_each_row([&](int lane) {
            int number = started;
            for (int other = 0; other < lane; ++other)
                number += tile.slot(active)[other] == 0 ? 1 : 0;
            tile.slot(solver.time)[lane] =
                static_cast<T>(number);  // the slot is free until the next stage
        });
        tile.barrier();
        tile.for_each_row([&](int lane) {
            const int number = static_cast<int>(tile.slot(solver.time)[lane]);
            if (!controller(lane).is_active() && number < rows) controller(lane).start(number);
        });
        tile.barrier();
        started = started + idle < rows ? started + idle : rows;
    }
}

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
