#pragma once

#include "kernels/cuda/split.cuh"
#include "kernels/math/activations.hpp"

namespace flowgpu::kernels::cuda {

/// A thread's share of 8 units of a hidden layer, as tensor cores leave their sums: with
/// g = lane / 4 and t = lane % 4, at[c][r] is unit 2 t + c of row Own g + r. The next product wants
/// its operands in the same threads, so a hidden layer never leaves them.
template <Real T, int Own>
struct Columns {
    static constexpr int words = 2 * Own * sizeof(T) / 4;

    T at[2][Own];

    /// `function(c, r)` gives each number.
    template <class Function>
    FLOWGPU_DEVICE static Columns of(Function function) {
        Columns result;
        unrolled<2 * Own>([&](int i) { result.at[i / Own][i % Own] = function(i / Own, i % Own); });
        return result;
    }

    /// The start of a sum. Unlike x + 0, the compiler may replace x + -0 by x.
    FLOWGPU_DEVICE static Columns empty() {
        return of([](int, int) { return -T(0); });
    }

    FLOWGPU_DEVICE Columns operator+(const Columns& other) const {
        return of([&](int c, int r) { return at[c][r] + other.at[c][r]; });
    }
    FLOWGPU_DEVICE Columns operator*(const Columns& other) const {
        return of([&](int c, int r) { return at[c][r] * other.at[c][r]; });
    }
    /// Numbers that are above 0 where those of strip `index` of `signs_of` were.
    FLOWGPU_DEVICE static Columns of_signs(unsigned signs, int index) {
        return of([&](int c, int r) {
            return (signs >> ((2 * index + c) * Own + r) & 1U) != 0 ? T(1) : T(0);
        });
    }

    /// This, plus a b.
    [[nodiscard]] FLOWGPU_DEVICE Columns plus(const Columns& a, const Columns& b) const {
        return of([&](int c, int r) { return fma(a.at[c][r], b.at[c][r], at[c][r]); });
    }
};

/// An activation, or its first or second derivative.
template <int Kind, int Order, Real T, int Own>
FLOWGPU_DEVICE Columns<T, Own> activated(const Columns<T, Own>& x) {
    return Columns<T, Own>::of([&](int c, int r) {
        const Jet<T> jet = activate<static_cast<Activation>(Kind)>(x.at[c][r]);
        return Order == 0 ? jet.value : Order == 1 ? jet.slope : jet.curvature;
    });
}

/// A bit for each number that is above 0, which is all that a rectifier's backward pass needs.
template <int Own, class... Rest>
FLOWGPU_DEVICE unsigned signs_of(const Columns<float, Own>& first, const Rest&... rest) {
    unsigned signs = 0;
    if constexpr (sizeof...(rest) > 0) signs = signs_of(rest...) << 2 * Own;
    unrolled<2 * Own>([&](int i) { signs |= first.at[i / Own][i % Own] > 0 ? 1U << i : 0U; });
    return signs;
}

}  // namespace flowgpu::kernels::cuda
