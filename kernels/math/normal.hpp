#pragma once

// The standard normal distribution, to full relative precision in both tails.

#include "kernels/math/lane.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

/// Phi(-x) exp(x^2 / 2) for x >= 0. With t = 1 / (1 + x / (3 sqrt 2)), twice this over t is smooth
/// on 0 <= t <= 1. The polynomials are its Chebyshev fits, of relative error 5e-8 and 6e-17.
template <Lane V>
FLOWGPU_INLINE V scaled_normal_tail(V x) {
    const V t = reciprocal(fma(x, V(1 / (3 * std::numbers::sqrt2)), V(1)));
    const V u = fma(t, V(2), V(-1));
    if constexpr (is_single<V>) {
        return V(0.5) * t *
               polynomial(u, 0.358002302, 0.294464743, 0.196742744, 0.103490595, 0.0398434194,
                          0.00893382216, -0.000408896223, -0.000991010881, -0.000171437873,
                          7.02600374e-5, 2.34684184e-5);
    } else {
        return V(0.5) * t *
               polynomial(u, 0.35800230236277989, 0.29446481772329455, 0.1967427857013695,
                          0.10348908730018889, 0.03984258709565953, 0.0089424115414935383,
                          -0.00040413887383825992, -0.0010113540003986608, -0.00018276991508258444,
                          9.2259282733655315e-5, 3.5853927500006911e-5, -1.0132730174040267e-5,
                          -5.8238685841007769e-6, 1.5831303440440469e-6, 9.2260374184242688e-7,
                          -3.3314597870270044e-7, -1.3725325306312531e-7, 7.8182233342080877e-8,
                          1.667106728097079e-8, -1.7222715872994847e-8, -1.1971203723870318e-9,
                          2.9626149638389825e-9, 3.7197079664167947e-12, -2.8159509281076503e-10);
    }
}

/// The y >= 0 with log Phi(-y) = `log_tail`. The rational start (Abramowitz and Stegun, 26.2.23) is
/// within 5e-4, and each of Newton's steps squares that.
template <Lane V>
FLOWGPU_INLINE V normal_tail_point(V log_tail) {
    const V t = sqrt(V(-2) * log_tail);
    const V near = at_most(t, V(1e6));
    V y = t - polynomial(near, 2.515517, 0.802853, 0.010328) /
                  polynomial(near, 1.0, 1.432788, 0.189269, 0.001308);
    FLOWGPU_NO_UNROLL
    for (int step = 0; step < (is_single<V> ? 1 : 3); ++step) {
        const V ratio = scaled_normal_tail(y);
        y = fma((log_positive(ratio) - fma(V(0.5) * y, y, log_tail)) * ratio,
                V(std::numbers::sqrt2 / std::numbers::inv_sqrtpi), y);
    }
    return y;
}

template <Lane V>
struct NormalAt {
    V density;
    V cdf;
};

template <Lane V>
FLOWGPU_INLINE NormalAt<V> normal_at(V x) {
    const V bell = exp(V(-0.5) * x * x);
    const V tail = bell * scaled_normal_tail(abs(x));
    return {bell * V(std::numbers::inv_sqrtpi / std::numbers::sqrt2),
            select(x < V(0), tail, V(1) - tail)};
}

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
