#pragma once

// A program is the list of operations that one tile of rows goes through. Its memory is a set of
// slots, each holding one number for every row of the tile. Unless a comment says otherwise, an
// integer field below is the first of a run of slots, and `none` leaves an operand out.

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/math/settings.hpp"
#include "kernels/ode/solver.hpp"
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

/// How a back end wants a program cut up.
struct Tiling {
    /// How a panel's weights are ordered after its biases.
    enum class Layout : std::uint8_t {
        plain,     ///< [input][output]
        fragments  ///< the registers of tensor-core instructions: see `packed_position`
    };

    const char* name;        ///< for people
    std::int32_t variant;    ///< the back end's own
    std::int32_t max_slots;  ///< a program that needs more must take the next tiling
    Layout layout;
    std::int32_t panel_width;     ///< the most outputs in a panel
    std::int32_t panel_granule;   ///< outputs are padded to a multiple of this
    std::int32_t panel_minimum;   ///< a panel of fewer outputs costs as much as one of this many
    std::int32_t workers;         ///< how many panels are computed side by side
    std::int32_t group_slots;     ///< how many parameters of bijections to produce at a time
    std::int32_t group_features;  ///< but at least those of this many features
    /// Outer products read their inputs transposed, padded to a multiple of this; 1 if they do not.
    std::int32_t transpose_granule;
    /// A tile takes this many runs of rows, each in its own slots, so that a program of a single
    /// feature still has work for every warp. A Transfer's table lists the runs one after another.
    std::int32_t fold = 1;
    bool features_across_lanes;  ///< the tile is one row, so lanes must run over features
    bool recompute;              ///< backward passes recompute a layer rather than keep its values
};

/// The order of the weights, and of the partial gradients, of one precision's products.
struct Packing {
    std::vector<Source> weights;
    /// A panel has its biases, then [output][input], with biases and inputs padded to the transpose
    /// granule, or to whole fragments. Each source is named once.
    std::vector<Source> gradients;
    /// The next position that belongs to the same source, or none. Empty if there are no such.
    std::vector<std::int32_t> repeats;
};

struct Program {
    Tiling tiling{};
    std::int32_t slots = 0;
    /// So many operations at the start give the same for every tile, and their slots keep it.
    std::int32_t prologue = 0;
    /// So many come before the first that only a backward pass has.
    std::int32_t forward = 0;
    /// With one, the operations are not run in order: the solver runs its sections of them.
    std::optional<Solver> solver;
    std::vector<Op> ops;
    std::vector<Panel> panels;
    std::vector<std::int32_t> tables;
    std::vector<double> constants;
    std::array<Packing, 2> packings;  ///< the second is for narrow operations

    [[nodiscard]] bool has_gradients() const { return forward < std::ssize(ops); }
};

}  // namespace flowgpu::kernels
