#pragma once

// The arithmetic of the mma instructions, on the registers of a whole warp.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

#include "kernels/warp/bits.hpp"

namespace emulator {

/// One thread's operands, as the wrappers of kernels/cuda/ptx.cuh take them.
template <class T>
struct Fragments {
    T a[4], c[4], b[2];
};

template <>
struct Fragments<double> {
    double a[2][4], c[2][4], b[2];
};

/// Of mma_f16, whose a and b are pairs of halves.
template <>
struct Fragments<unsigned> {
    unsigned a[4];
    float c[4];
    unsigned b[2];
};

template <class T>
using Warp = std::array<Fragments<T>, 32>;

/// c + sum of a[k] b[k] as an H100 does it (Khattak and Mikaitis, arXiv:2512.07004): the terms are
/// aligned to the largest exponent and cut to 25 fraction bits, and the sum is rounded toward zero.
template <std::size_t Size>
float truncated_dot(const std::array<float, Size>& a, const std::array<float, Size>& b, float c) {
    const auto exponent = [](float x) {
        return static_cast<int>((std::bit_cast<std::uint32_t>(x) >> 23U) & 255U) - 127;
    };
    std::array<double, Size + 1> terms{};
    terms[Size] = c;
    int largest = exponent(c);
    double exact = c;
    for (std::size_t k = 0; k < Size; ++k) {
        terms[k] = double{a[k]} * b[k];
        largest = std::max(largest, terms[k] == 0 ? -127 : exponent(a[k]) + exponent(b[k]));
        exact += terms[k];
    }
    if (!(std::abs(exact) < 3e38) || largest > 127) return static_cast<float>(exact);
    const double scale =
        std::bit_cast<double>(static_cast<std::uint64_t>(1023 + 25 - largest) << 52U);
    std::int64_t sum = 0;
    for (const double term : terms) sum += static_cast<std::int64_t>(term * scale);
    const auto whole = std::bit_cast<std::uint64_t>(static_cast<double>(sum) / scale);
    return static_cast<float>(std::bit_cast<double>(whole >> 29U << 29U));
}

/// The numbers in a register of a or b.
inline std::array<float, 1> numbers_of(float tf32) {
    return {flowgpu::kernels::truncated_to_tf32(tf32)};
}
inline std::array<float, 2> numbers_of(unsigned halves) {
    return {flowgpu::kernels::value_of_half(halves),
            flowgpu::kernels::value_of_half(halves >> 16U)};
}

template <class T>
void multiply(Warp<T>& warp) {
    constexpr int each = std::tuple_size_v<decltype(numbers_of(T{}))>;
    std::array<std::array<float, 8 * each>, 16> a{};
    std::array<std::array<float, 8 * each>, 8> b{};  // by column
    for (int lane = 0; lane < 32; ++lane) {
        for (int i = 0; i < 4; ++i)
            std::ranges::copy(numbers_of(warp[lane].a[i]),
                              &a[lane / 4 + 8 * (i % 2)][each * (lane % 4 + 4 * (i / 2))]);
        for (int i = 0; i < 2; ++i)
            std::ranges::copy(numbers_of(warp[lane].b[i]), &b[lane / 4][each * (lane % 4 + 4 * i)]);
    }
    for (int lane = 0; lane < 32; ++lane) {
        for (int i = 0; i < 4; ++i)
            warp[lane].c[i] = truncated_dot(a[lane / 4 + 8 * (i / 2)], b[2 * (lane % 4) + i % 2],
                                            warp[lane].c[i]);
    }
}

inline void multiply(Warp<double>& warp) {
    for (int lane = 0; lane < 32; ++lane) {
        for (int i = 0; i < 2; ++i) {
            const int column = 2 * (lane % 4) + i;
            std::array sums = std::to_array(warp[lane].c[i]);
            for (int k = 0; k < 8; ++k) {
                const double b = warp[4 * column + k % 4].b[k / 4];
                for (int j = 0; j < 4; ++j) sums[j] += warp[lane / 4 * 4 + k % 4].a[k / 4][j] * b;
            }
            std::ranges::copy(sums, warp[lane].c[i]);
        }
    }
}

}  // namespace emulator
