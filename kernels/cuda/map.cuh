#pragma once

// Elementwise functions. A thread takes a piece of neighbouring elements of the job's shape. Each
// operand finds it in its own way, so a broadcast or a stride in one does not slow the others.

#include <algorithm>
#include <array>

#include "kernels/array/map.hpp"
#include "kernels/cuda/array_access.cuh"

namespace flowgpu::kernels::cuda {

/// Where an operand keeps the elements of a piece.
enum class Spread : std::uint8_t {
    constant,   ///< nowhere
    dense,      ///< side by side, at the piece's own index
    adjacent,   ///< side by side: a row over a matrix, or rows with gaps between them
    repeated,   ///< in one place: a column over a matrix
    scattered,  ///< each in a place of its own
};

struct MapPlan {
    Map job;
    Divisor extents[Shape::max_rank];
    Spread out, a, b, c;
};

/// Joins neighbouring axes that every operand steps through evenly, which saves a division each.
inline Map with_axes_joined(Map job) {
    const std::array operands{&job.out, &job.a, &job.b, &job.c};
    int last = 0;
    for (int axis = 1; axis < job.rank; ++axis) {
        const std::int64_t extent = job.extents[axis];
        const bool even = std::ranges::all_of(operands, [&](const Operand* operand) {
            return operand->strides[last] == operand->strides[axis] * extent;
        });
        if (even) {
            job.extents[last] *= extent;
        } else {
            job.extents[++last] = extent;
        }
        for (Operand* operand : operands) operand->strides[last] = operand->strides[axis];
    }
    job.rank = last + 1;
    return job;
}

template <Real T>
Spread spread_of(const Map& job, const Operand& operand) {
    if (operand.data == nullptr) return Spread::constant;
    if (operand.dense) return Spread::dense;
    const int last = job.rank - 1;
    const bool pieces_cross_rows = last > 0 && job.extents[last] % piece_size<T> != 0;
    if (pieces_cross_rows) return Spread::scattered;
    if (operand.strides[last] == 0) return Spread::repeated;
    return operand.strides[last] == 1 ? Spread::adjacent : Spread::scattered;
}

/// Where elements `first` to `first + Count - 1` of the job's shape lie in an operand.
template <int Count>
FLOWGPU_DEVICE std::array<std::int64_t, Count> offsets_of(const MapPlan& plan,
                                                          const Operand& operand,
                                                          std::int64_t first) {
    std::array<std::int64_t, Count> offsets{};
    std::int64_t indices[Count];
    FLOWGPU_UNROLL
    for (int j = 0; j < Count; ++j) indices[j] = first + j;
    FLOWGPU_NO_UNROLL
    for (int axis = plan.job.rank - 1; axis > 0; --axis) {
        FLOWGPU_UNROLL
        for (int j = 0; j < Count; ++j) {
            const Divisor::Result position = plan.extents[axis].divide(indices[j]);
            offsets[j] += position.remainder * operand.strides[axis];
            indices[j] = position.quotient;
        }
    }
    FLOWGPU_UNROLL
    for (int j = 0; j < Count; ++j) offsets[j] += indices[j] * operand.strides[0];
    return offsets;
}

template <Real T>
FLOWGPU_DEVICE Piece<T> read_operand(const MapPlan& plan, const Operand& operand, Spread spread,
                                     std::int64_t first) {
    const T* data = static_cast<const T*>(operand.data);
    const std::int64_t left = plan.job.size - first;
    Piece<T> piece;
    if (spread == Spread::scattered) {
        const auto offsets = offsets_of<piece_size<T>>(plan, operand, first);
        FLOWGPU_UNROLL
        for (int j = 0; j < piece_size<T>; ++j) piece.at[j] = j < left ? data[offsets[j]] : 0;
        return piece;
    }
    T value = static_cast<T>(operand.constant);
    if (spread != Spread::constant) {
        data += spread == Spread::dense ? first : offsets_of<1>(plan, operand, first)[0];
        if (spread != Spread::repeated) return load_piece(data, left);
        value = *data;
    }
    FLOWGPU_UNROLL
    for (T& number : piece.at) number = value;
    return piece;
}

template <Real T>
FLOWGPU_DEVICE void write_result(const MapPlan& plan, std::int64_t first, const Piece<T>& piece) {
    const Operand& out = plan.job.out;
    T* const data = static_cast<T*>(out.data);
    const std::int64_t left = plan.job.size - first;
    if (plan.out == Spread::dense || plan.out == Spread::adjacent) {
        store_piece(data + (plan.out == Spread::dense ? first : offsets_of<1>(plan, out, first)[0]),
                    left, piece);
        return;
    }
    const auto offsets = offsets_of<piece_size<T>>(plan, out, first);
    FLOWGPU_UNROLL
    for (int j = 0; j < piece_size<T>; ++j)
        if (j < left) data[offsets[j]] = piece.at[j];
}

/// Drops the first number of a piece, and appends `last`.
template <Real T>
FLOWGPU_DEVICE void shift_in(Piece<T>& piece, T last) {
    FLOWGPU_UNROLL
    for (int j = 1; j < piece_size<T>; ++j) piece.at[j - 1] = piece.at[j];
    piece.at[piece_size<T> - 1] = last;
}

/// A thread reads all of its piece before it writes, so the output may be one of the inputs.
template <Real T>
__global__ void map_kernel(const __grid_constant__ MapPlan plan) {
    const Map& job = plan.job;
    across_grid(job.size, piece_size<T>, [&](std::int64_t first) {
        Piece<T> a = read_operand<T>(plan, job.a, plan.a, first);
        Piece<T> b = read_operand<T>(plan, job.b, plan.b, first);
        Piece<T> c = read_operand<T>(plan, job.c, plan.c, first);
        // Unrolling would compile some 60 functions once for each number, and an index would put
        // the pieces in local memory. So the numbers move up, and the results follow them into a.
        with_function<T>(job, [&](auto function) {
            FLOWGPU_NO_UNROLL
            for (int j = 0; j < piece_size<T>; ++j) {
                shift_in<T>(a, function(a.at[0], b.at[0], c.at[0]));
                shift_in<T>(b, 0);
                shift_in<T>(c, 0);
            }
        });
        write_result<T>(plan, first, a);
    });
}

template <Real T>
void start_map(const Map& job, const Device& device) {
    MapPlan plan{with_axes_joined(job)};
    const Map& joined = plan.job;
    for (int axis = 1; axis < joined.rank; ++axis)
        plan.extents[axis] = Divisor(joined.extents[axis]);
    plan.out = spread_of<T>(joined, joined.out);
    plan.a = spread_of<T>(joined, joined.a);
    plan.b = spread_of<T>(joined, joined.b);
    plan.c = spread_of<T>(joined, joined.c);
    launch_kernel(map_kernel<T>, grid_for_pieces<T>(job.size), device, plan);
}

}  // namespace flowgpu::kernels::cuda
