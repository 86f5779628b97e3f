#pragma once

// A program is the list of operations that one tile of rows goes through.

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/fused/operations.hpp"
#include "kernels/ode/solver.hpp"

namespace flowgpu::kernels {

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
    /// The program becomes source code. No two buffers share slots, since the generator places them
    /// itself, and layers of one shape emit the same operations, so that they can share a loop.
    bool generated = false;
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
    std::vector<std::int32_t> buffers;  ///< for a generated tiling: the first slots, ascending
    std::vector<Op> ops;
    std::vector<Panel> panels;
    std::vector<std::int32_t> tables;
    std::vector<double> constants;
    std::array<Packing, 2> packings;  ///< the second is for narrow operations

    [[nodiscard]] bool has_gradients() const { return forward < std::ssize(ops); }
};

/// The side of a tensor-core fragment of weights.
inline constexpr int fragment_side = 8;

/// How many numbers a packed panel holds, biases included.
inline int packed_size(const Tiling& tiling, int count, int depth) {
    const bool plain = tiling.layout == Tiling::Layout::plain;
    return round_up(count, tiling.panel_granule) *
           (1 + (plain ? depth : round_up(depth, fragment_side)));
}

/// Where a weight lies in its packed panel. Bias `out` lies at `out`.
inline int packed_position(const Tiling& tiling, int count, int out, int in) {
    const int padded = round_up(count, tiling.panel_granule);
    if (tiling.layout == Tiling::Layout::plain) return padded * (1 + in) + out;
    // Thread 4 g + t holds inputs t and t + 4 of column g. Columns 2 t and 2 t + 1 are given to
    // outputs t and t + 4, so that results leave the registers without bank conflicts.
    const int column = 2 * (out % 4) + out % 8 / 4;
    const int thread = 4 * column + in % 4;
    return padded * (1 + in / 8 * 8) + out / 8 * 64 + 2 * thread + in % 8 / 4;
}

}  // namespace flowgpu::kernels
