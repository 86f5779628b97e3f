#pragma once

// How the tensor operations reach memory: a thread takes a piece of 16 bytes at a time.

#include <bit>
#include <cstdint>

#include "kernels/array/jobs.hpp"
#include "kernels/cuda/runtime.hpp"
#include "kernels/cuda/transfer.cuh"

namespace flowgpu::kernels::cuda {

template <Real T>
using Piece = Bundle<T, piece_size<T>>;

FLOWGPU_INLINE bool starts_a_piece(const void* address) {
    return reinterpret_cast<std::uintptr_t>(address) % 16 == 0;
}

/// The piece at `first`, where `left` numbers remain. `padding` stands in for those past the end.
template <Real T>
FLOWGPU_DEVICE Piece<T> load_piece(const T* first, std::int64_t left, T padding = 0) {
    if (left >= piece_size<T> && starts_a_piece(first))
        return *reinterpret_cast<const Piece<T>*>(first);
    Piece<T> piece;
    FLOWGPU_UNROLL
    for (int j = 0; j < piece_size<T>; ++j) piece.at[j] = j < left ? first[j] : padding;
    return piece;
}

template <Real T>
FLOWGPU_DEVICE void store_piece(T* first, std::int64_t left, const Piece<T> piece) {
    if (left >= piece_size<T> && starts_a_piece(first)) {
        *reinterpret_cast<Piece<T>*>(first) = piece;
        return;
    }
    FLOWGPU_UNROLL
    for (int j = 0; j < piece_size<T>; ++j)
        if (j < left) first[j] = piece.at[j];
}

template <Real T>
Grid grid_for_pieces(std::int64_t size) {
    return grid_for(ceil_div<std::int64_t>(size, piece_size<T>));
}

/// Shares the calls `visit(0)`, `visit(step)`, ... below `size` among the threads of the grid.
template <class Visit>
FLOWGPU_DEVICE void across_grid(std::int64_t size, int step, Visit visit) {
    FLOWGPU_NO_UNROLL
    for (std::int64_t i = (std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x) * step; i < size;
         i += std::int64_t{gridDim.x} * blockDim.x * step) {
        visit(i);
    }
}

/// Divides by a multiplication and a shift, since a GPU has no instruction for it. Exact for all
/// numbers that are not negative (Granlund and Montgomery, 1994).
class Divisor {
public:
    struct Result {
        std::int64_t quotient, remainder;
    };

    Divisor() : Divisor(1) {}
    explicit Divisor(std::int64_t value)
        : value_(value),
          shift_(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(value - 1)))),
          factor_(static_cast<std::uint64_t>((Wide{1} << (63 + shift_)) / value) + 1) {}

    [[nodiscard]] FLOWGPU_INLINE Result divide(std::int64_t number) const {
        const std::uint64_t twice = 2 * static_cast<std::uint64_t>(number);
        const auto high = static_cast<std::uint64_t>(Wide{twice} * factor_ >> 64U);
        const auto quotient = static_cast<std::int64_t>(high >> shift_);
        return {quotient, number - quotient * value_};
    }

private:
    using Wide = unsigned __int128;

    std::int64_t value_;
    int shift_;
    std::uint64_t factor_;
};

}  // namespace flowgpu::kernels::cuda
