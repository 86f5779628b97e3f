#pragma once

// A base distribution is the flow's last bijection. It maps to standard noise, and reports its log
// density in place of a ladj, so that densities, samples and gradients need no code of their own.

#include "kernels/math/bijection.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

/// Parameters: loc, scale. The noise is standard normal.
struct NormalBase {
    static int parameter_count(const Settings& /*settings*/) { return 2; }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> forward(const Settings& /*settings*/, P p, V x) {
        const V noise = (x - p(0)) / p(1);
        return {noise, -surprisal(noise, p(1))};
    }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> inverse(const Settings& /*settings*/, P p, V noise) {
        return {fma(noise, p(1), p(0)), surprisal(noise, p(1))};
    }

    template <Lane V, class P, class Exchange>
    FLOWGPU_INLINE static void backward(const Settings& /*settings*/, P p, V x, Exchange exchange) {
        const V precision = V(1) / p(1);
        const V noise = (x - p(0)) * precision;
        const Mapped<V> g = exchange(precision, -noise * precision);
        const V g_noise = g.value - g.ladj * noise;
        p.set_work(0, -g_noise * precision);
        p.set_work(1, -fma(g_noise, noise, g.ladj) * precision);
    }

private:
    template <Lane V>
    FLOWGPU_INLINE static V surprisal(V noise, V scale) {
        return fma(V(0.5) * noise, noise, log_summand(scale) + V(half_log_two_pi));
    }
};

/// Parameters: lower, upper. The noise is uniform on (0, 1). Both ends belong to the support,
/// because a point just inside can round onto one.
struct UniformBase {
    static int parameter_count(const Settings& /*settings*/) { return 2; }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> forward(const Settings& /*settings*/, P p, V x) {
        const V width = p(1) - p(0);
        const V density = select(x < p(0) || x > p(1), V(-infinity), -log_summand(width));
        return {(x - p(0)) / width, select(is_nan(x), x, density)};
    }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> inverse(const Settings& /*settings*/, P p, V noise) {
        const V width = p(1) - p(0);
        return {at_most(fma(noise, width, p(0)), p(1)), log_summand(width)};
    }

    template <Lane V, class P, class Exchange>
    FLOWGPU_INLINE static void backward(const Settings& /*settings*/, P p, V x, Exchange exchange) {
        const V density = V(1) / (p(1) - p(0));
        const Mapped<V> g = exchange(density, V(0));
        const V g_width = -fma(g.value, (x - p(0)) * density, g.ladj) * density;
        p.set_work(0, -fma(g.value, density, g_width));
        p.set_work(1, g_width);
    }
};

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
