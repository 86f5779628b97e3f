#pragma once

// What a tile program can do. A tile's memory is a set of slots, each holding one number for every
// row. Unless a comment says otherwise, an integer field below is the first of a run of slots, and
// `none` leaves an operand out. Kernels that are compiled at run time read this file, so it has no
// standard containers.

#include <cstdint>

#include "kernels/math/settings.hpp"
#include "kernels/portability.hpp"

namespace flowgpu::kernels {

inline constexpr std::int32_t none = -1;

/// Moves columns between one of the launch's arrays and the slots in a table.
struct Transfer {
    std::int32_t array;  ///< position in Launch::arrays
    std::int32_t count;
    std::int32_t table;  ///< position in Program::tables
    /// Store: rows that hold NaN here are stored as NaN.
    std::int32_t guard;
    /// Load: the tile's spare rows get 0, not a copy of the last row, so that they add no gradient.
    bool cotangent;
};

/// Gather: run[i] = slot table[i]. Scatter: slot table[i] += run[i].
struct Shuffle {
    std::int32_t count, table, run;
};

struct Run {
    std::int32_t count, first;
};

/// Random numbers: pair i goes to slots first + i and first + pairs + i.
struct Draw {
    std::int32_t pairs, first;
    bool normal;
};

/// A dense block of a matrix: `count` outputs from `out` on read `depth` inputs from `in` on, both
/// relative to the operation's runs. What lies outside every panel is zero.
struct Panel {
    std::int32_t out, count, in, depth;
    std::int32_t data;  ///< position of its packed weights, or of its partial gradient
};

/// out = rectifier(bias + W in + addend).
/// As an outer product: dW += out in', and dbias += out, summed over the rows.
struct Product {
    std::int32_t first_panel, panels;  ///< range in Program::panels
    std::int32_t in, out, addend;
    std::int32_t in_pitch;  ///< outer product on a transposed `in`: its numbers per row
    Activation rectifier;
    /// `out` holds the sums so far, which take the bias's place. Needs `features_across_lanes`.
    bool resumes;
};

/// Forward: out = f(in). Backward: g_in += J' g_out, or in place where g_in is g_out.
struct Pointwise {
    std::int32_t count, in, out, g_in, g_out;
    Activation activation;
    std::int32_t slope, g_slope;  ///< an activation's second output f'(in), and its cotangent
};

/// out = a b + addend.
struct Multiply {
    std::int32_t count, a, b, addend, out;
};

/// Applies a bijection to `count` features. Parameter k of feature j is in slot
/// parameters + j * feature_stride + k * parameter_stride, and `work` is laid out alike.
struct Bijection {
    Settings settings;
    std::int32_t count, parameters, work, feature_stride, parameter_stride;
    std::int32_t in, out;
    std::int32_t ladj;  ///< one running sum for each feature; backward, their cotangents
    std::int32_t g_in, g_out;
    std::int32_t constants;  ///< position in Program::constants
    bool inverse;
    bool prepared;  ///< backward: `work` still holds what the forward pass left there
};

/// One round of a RootSearch, whose members are the slots from `state` on. Without `value` it
/// starts one.
struct RootStep {
    std::int32_t state, y, value, slope;
};

/// Goes back to operation `target` while any row holds 0 in `done`.
struct Repeat {
    std::int32_t target, done;
};

/// Copies between the program's precision and float32, which lies at the start of its slot.
struct Conversion {
    std::int32_t count, in, out;
    bool widen;
    bool accumulate;
};

/// The density of a Gaussian mixture at x, a draw from it, or the gradient of the density.
struct Mixture {
    std::int32_t features, components;
    bool full, spherical, tied, negate;
    double epsilon;  ///< added to the diagonals
    std::int32_t parameters, prepared, work, x, noise;
    std::int32_t ladj;  ///< one slot; backward, its cotangent
    std::int32_t g_parameters, g_x;

    [[nodiscard]] FLOWGPU_INLINE int covariances() const { return tied ? 1 : components; }
    /// How many numbers each covariance has on, and below, its diagonal.
    [[nodiscard]] FLOWGPU_INLINE int diagonals() const { return spherical ? 1 : features; }
    [[nodiscard]] FLOWGPU_INLINE int triangle() const {
        return full ? features * (features - 1) / 2 : 0;
    }
    [[nodiscard]] int prepared_size() const {
        return 2 * (covariances() * diagonals() + components);
    }
    [[nodiscard]] int work_size() const { return features + components; }
};

/// out = sign * sum of the `count` slots at `ladj`, or NaN if a slot in the table holds NaN.
struct Total {
    std::int32_t count, ladj, out, table, checked;
    /// How many slots of the table are the point whose density this is, or 0 for a plain ladj.
    std::int32_t point;
    bool negate;
};

enum class Code : std::uint8_t {
    load,
    store,
    gather,
    clear,
    draw,
    product,
    activate,
    multiply,
    normalize,
    bijection,
    root_step,
    repeat,
    convert,
    mixture_prepare,
    mixture_density,
    mixture_draw,
    total,
    mark,  ///< does nothing: it ends a Section
    // Only in programs with gradients:
    scatter,
    transpose,
    outer_product,
    activate_backward,
    normalize_backward,
    bijection_backward,
    mixture_backward,
};

struct Op {
    Code code;
    union {
        Transfer transfer;
        Shuffle shuffle;
        Run run;
        Draw draw;
        Product product;
        Pointwise pointwise;
        Multiply multiply;
        Bijection bijection;
        Total total;
        RootStep root_step;
        Repeat repeat;
        Conversion conversion;
        Mixture mixture;
    };
    bool narrow = false;  ///< it works in float32 inside a float64 program
};

/// Where a weight comes from: i >= 0 is trainable parameter i, and i < 0 is extra number ~i.
/// Extras are the constants and the matrices derived from parameters. They start with 0 and 1.
using Source = std::int32_t;
inline constexpr Source zero_source = ~0;
inline constexpr Source one_source = ~1;

}  // namespace flowgpu::kernels
