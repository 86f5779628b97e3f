#pragma once

// Products on tensor cores that keep the range of their numbers: 3 x TF32, and float64.

#include "kernels/cuda/ptx.cuh"
#include "kernels/cuda/unrolled.cuh"
#include "kernels/math/lane.hpp"
#include "kernels/warp/bits.hpp"

namespace flowgpu::kernels::cuda {

/// Numbers that move in one instruction, or in several of 16 bytes.
template <class T, int Count>
struct alignas(sizeof(T) * Count < 16 ? sizeof(T) * Count : 16) Bundle {
    T at[Count];
};

/// An operand of the tensor cores. They keep 10 bits of a float, so a float is the sum of two
/// parts, and a product is three of their four cross terms.
template <Real T>
struct Split {
    T value;
    FLOWGPU_DEVICE static Split of(T x) { return {x}; }
    FLOWGPU_DEVICE static Split of_weight(T x) { return {x}; }
    [[nodiscard]] FLOWGPU_DEVICE T whole() const { return value; }
};

template <>
struct Split<float> {
    float high, low;

    FLOWGPU_DEVICE static Split of(float x) {
        // Truncating is one instruction, and unlike rounding by an added bit it keeps NaN as NaN.
        const float high = truncated_to_tf32(x);
        return {high, x - high};
    }
    /// Weights are split once, so they can afford rounding, which leaves the error without a bias.
    FLOWGPU_DEVICE static Split of_weight(float x) {
        const float high = rounded_to_tf32(x);
        return {high, x - high};
    }
    [[nodiscard]] FLOWGPU_DEVICE float whole() const { return high + low; }
};

/// sums[c][j] += sum over both h of longer[h][j] * shorter[h], for column 2 t + c.
template <int Rows>
FLOWGPU_DEVICE void multiply_add(float (&sums)[2][Rows], const Split<float> (&longer)[2][Rows],
                                 const Split<float> (&shorter)[2], bool tf32) {
    unrolled<Rows / 2>([&](int m) {
        const int j = 2 * m;
        const float a_high[4] = {longer[0][j].high, longer[0][j + 1].high, longer[1][j].high,
                                 longer[1][j + 1].high};
        const float a_low[4] = {longer[0][j].low, longer[0][j + 1].low, longer[1][j].low,
                                longer[1][j + 1].low};
        const float b_high[2] = {shorter[0].high, shorter[1].high};
        const float b_low[2] = {shorter[0].low, shorter[1].low};
        // Tensor cores truncate as they add, so the running sums are kept outside them.
        float c[4] = {};
        if (!tf32) {
            ptx::mma_tf32(c, a_low, b_high);
            ptx::mma_tf32(c, a_high, b_low);
        }
        ptx::mma_tf32(c, a_high, b_high);
        sums[0][j] += c[0];
        sums[1][j] += c[1];
        sums[0][j + 1] += c[2];
        sums[1][j + 1] += c[3];
    });
}

template <int Rows>
FLOWGPU_DEVICE void multiply_add(double (&sums)[2][Rows], const Split<double> (&longer)[2][Rows],
                                 const Split<double> (&shorter)[2], bool /*tf32*/) {
    double a[2][Rows];
    unrolled<2 * Rows>([&](int i) { a[i / Rows][i % Rows] = longer[i / Rows][i % Rows].value; });
    ptx::mma_f64(sums, a, {shorter[0].value, shorter[1].value});
}

}  // namespace flowgpu::kernels::cuda
