#pragma once

// Work on whole arrays, outside the fused programs. Each job is a plain descriptor here, and one
// piece of code in this folder that both back ends run.

#include <cstdint>
#include <variant>

#include "flowgpu/shape.hpp"
#include "kernels/fused/launch.hpp"

namespace flowgpu::kernels {

/// An array broadcast to a job's shape, or `constant` everywhere if it has no data.
struct Operand {
    void* data = nullptr;
    double constant = 0;
    std::int64_t strides[Shape::max_rank] = {};  // NOLINT(modernize-avoid-c-arrays)
    bool dense = false;                          ///< element i is data[i]
};

enum class Function : std::uint8_t { copy };

/// out = function(a, b, c), element by element.
struct Map {
    Function function = Function::copy;
    int rank = 0;
    std::int64_t extents[Shape::max_rank] = {};  // NOLINT(modernize-avoid-c-arrays)
    std::int64_t size = 0;
    Operand out, a, b, c;
};

/// Copies `size` numbers of the other precision.
struct Convert {
    void* out;
    const void* in;
    std::int64_t size;
};

/// Gathers weights into the order of a program.
struct Pack {
    void* packed;
    const Source* sources;
    Weights weights;
    std::int64_t size;
};

/// Adds up `parts` partial gradients, in order, and adds each sum to its weight's gradient.
struct Unpack {
    const void* partials;
    int parts;
    std::int64_t part_stride;
    const Source* sources;  ///< all different, but for zero_source
    Weights gradients;
    std::int64_t size;
};

/// R = exp(A - A') for a matrix of side n, computed in float64 whatever the precision.
/// With `g_rotation`, adds the gradient by A to `g_generator` instead.
struct Rotation {
    static constexpr int work_matrices = 6;

    int n;
    const void* generator;
    void* rotation;
    const void* g_rotation;
    void* g_generator;
    double* work;
};

using Job = std::variant<Map, Convert, Pack, Unpack, Rotation>;

}  // namespace flowgpu::kernels
