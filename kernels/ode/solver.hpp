#pragma once

// The description of an ODE solve. Integer fields are slots, as in fused/program.hpp.
//
// A forward solve integrates y = (x, l), where l is the integral of the trace. A backward solve
// integrates y = (x, l, b, a) from the end to the start, where b and a are the cotangents of l and
// x, and adds up the gradients by everything else with a quadrature over each accepted step.

#include <cstdint>

#include "kernels/math/settings.hpp"

namespace flowgpu::kernels {

/// The point y + h sum(weights[j] k[j]), at the time t + fraction h.
struct Combination {
    static constexpr int slopes = 7;

    double weights[slopes];
    double fraction;
};

/// An embedded Runge-Kutta pair whose last stage is the step's result, and the next step's first.
struct Tableau {
    static constexpr int nodes = 3;

    Combination stages[Combination::slopes];
    Combination error;
    Combination node_points[nodes];  ///< the dense output at the quadrature's nodes
    double node_weights[nodes];
};

struct StepControl {
    double atol, rtol;
    double cotangent_rtol;
    double min_step, max_step;
    std::int32_t max_steps;    ///< accepted and rejected
    std::int32_t fixed_steps;  ///< 0 to adapt
};

/// What becomes of a row. It is also the public SolveStatus.
enum class RowStatus : std::uint8_t { solved, not_finite, step_too_small, out_of_steps };

/// The numbers that each row has to itself, from Solver::registers on.
struct RowRegisters {
    enum Name : std::uint8_t {
        row,       ///< counted from the tile's first
        active,    ///< 0 while the lane is idle
        fresh,     ///< its first slope is still to be computed
        elapsed,   ///< |t - t0|
        target,    ///< where the step in hand ends
        step,      ///< target - elapsed, signed like the change of t
        proposal,  ///< the length that the controller would like
        accepted,  ///< whether the step in hand was
        steps,
        rejections,
        after_rejection,
        saved,  ///< how many points of the trajectory are written, or are still ahead
        count
    };
};

/// The operations [begin, end) of a program.
struct Section {
    std::int32_t begin, end;
};

struct Solver {
    /// A forward solve keeps its first point in each of this many equal spans of time. A backward
    /// solve returns to them, so that x cannot drift where the field is unstable in reverse.
    static constexpr int spans = 64;
    /// A trajectory is a count, then that many of (elapsed, x). A failed row has the count 0.
    static constexpr std::int64_t trajectory_size(int features) {
        return 1 + (spans + 1) * (std::int64_t{features} + 1);
    }
    /// A row's report: its RowStatus, and its accepted and rejected steps.
    static constexpr int report_size = 3;

    Tableau tableau;
    StepControl control;
    bool backward;
    Noise noise;
    std::int32_t features, size;  ///< the lengths of x and y
    std::int32_t context_size, probe_size, projection_size;

    std::int32_t registers, y, next, errors, slopes, context_sums;  ///< the solver's own
    // What the field reads:
    std::int32_t times;  ///< t0 and t1
    std::int32_t time, point, context, probes;
    std::int32_t projections;  ///< of the probes, which the setup makes
    std::int32_t seed;         ///< the cotangents of the trace and of the velocity
    std::int32_t g_times;      ///< what this step adds to the gradient by t0 and t1
    // What it writes:
    std::int32_t velocity, trace, g_point, g_context;

    /// The setup is run again whenever rows have started. `velocity_only` is the start of the
    /// field, for stages whose trace has no weight in the result.
    Section setup, velocity_only, field, quadrature;
};

}  // namespace flowgpu::kernels
