#pragma once

// Work on whole arrays, outside the fused programs. Each job is a plain descriptor here, and one
// piece of code in this folder that both back ends run.

#include <cstdint>
#include <variant>

#include "flowgpu/shape.hpp"
#include "kernels/array/training_jobs.hpp"
#include "kernels/fused/launch.hpp"
#include "kernels/fused/program.hpp"

namespace flowgpu::kernels {

/// An array broadcast to a job's shape, or `constant` everywhere if it has no data.
struct Operand {
    void* data = nullptr;
    double constant = 0;
    std::int64_t strides[Shape::max_rank] = {};
    bool dense = false;  ///< element i is data[i]
};

enum class Function : std::uint8_t {
    copy,
    add,
    subtract,
    multiply,
    divide,
    power,
    maximum,
    minimum,
    less,
    less_equal,
    equal,
    where,
    add_log_densities,
    multiply_add,
    exp,
    expm1,
    log,
    log1p,
    sqrt,
    abs,
    sign,
    sin,
    cos,
    tanh,
    sigmoid,
    activation,
    activation_slope,
    activation_curvature,
};

/// out = function(a, b, c), element by element.
struct Map {
    Function function = Function::copy;
    Activation activation = Activation::none;
    int rank = 0;
    std::int64_t extents[Shape::max_rank] = {};
    std::int64_t size = 0;
    Operand out, a, b, c;
};

/// Copies `size` numbers of the other precision.
struct Convert {
    void* out;
    const void* in;
    std::int64_t size;
};

/// A row-major array seen as (outer, length, inner), for work along the middle axis.
struct Axis {
    std::int64_t outer, length, inner;
};

/// Reduces each stretch of `chunk` positions along an axis, in float64 and in a fixed order.
struct Reduce {
    enum class Kind : std::uint8_t { sum, sum_of_squares, maximum };

    Kind kind;
    void* out;
    const void* in;
    Axis axis;
    std::int64_t chunk, chunks;
    std::int64_t size;  ///< outer * chunks * inner
};

/// taken[o][j][i] = whole[o][index[o][j][i]][i], for j < count.
struct Gather {
    void* taken;
    void* whole;
    const double* index;
    Axis axis;  ///< of `whole`
    std::int64_t count;
    bool shared_index;  ///< index[j] serves all o and i
    std::int64_t size;  ///< outer * count * inner
};

/// The adjoint of a gather: adds `taken` to `whole`, in the order of j.
struct Scatter {
    Gather gather;
    std::int64_t size;  ///< outer * inner
};

/// out = a b for each matrix of a batch. `out` is contiguous. One stride of each factor is 1.
struct Matmul {
    struct Factor {
        const void* data;
        std::int64_t batch_stride, row_stride, column_stride;
    };

    void* out;
    Factor a, b;
    std::int64_t batch, rows, depth, columns;
};

/// Random numbers. Number i is draw i % width of row first_row + i / width.
struct Randomize {
    Noise kind;
    Purpose purpose;
    void* out;
    std::uint64_t seed;
    std::int64_t first_row, width;
    const double* more_rows;  ///< on the device, and added to first_row; or null
    std::int64_t size;
};

/// Writes 0 to size - 1 into `order`, sorted by `keys`, which it may overwrite.
struct SortOrder {
    double* keys;
    double* order;
    std::int64_t size;
};

/// Gathers weights into the order of a program.
struct Pack {
    void* packed;
    const Source* sources;
    Weights weights;
    bool narrow;  ///< packs float32
    std::int64_t size;
};

/// Adds up `parts` partial gradients, in order, and adds each sum to its weight's gradient.
struct Unpack {
    const void* partials;
    int parts;
    std::int64_t part_stride;
    const Source* sources;
    const std::int32_t* repeats;  ///< see Packing; or null
    Weights gradients;
    bool narrow;  ///< the partial gradients are float32
    std::int64_t size;
};

/// R = exp(A - A') for a matrix of side n, computed in float64 whatever the precision.
/// With `g_rotation`, the result is the gradient by A instead.
struct Rotation {
    static constexpr int work_matrices = 6;

    int n;
    const void* generator;
    const void* g_rotation;
    void* result;
    double* work;
};

/// One round of a RootSearch for each element. `state` has a row for each of the search's members.
/// Without `value` it starts them.
struct RootRound {
    void* state;
    const void* y;
    const void* value;
    const void* slope;
    std::int64_t size;
};

/// One phase of an ODE solve whose field the host evaluates in between. The solver's slots are rows
/// of `scratch`, with a column for each row of the launch.
struct SolverPhase {
    enum class Kind : std::uint8_t { start, stage, node, keep_slopes, judge, advance };

    Kind kind;
    int index;  ///< of the stage or the node
    Solver solver;
    Launch launch;
    void* scratch;
    std::int64_t size;
};

using Job = std::variant<Map, Convert, Reduce, Gather, Scatter, Matmul, Randomize, SortOrder, Pack,
                         Unpack, Rotation, TakeBatch, AdamPlan, AdamUpdate, RootRound, SolverPhase>;

}  // namespace flowgpu::kernels
