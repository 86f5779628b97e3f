#pragma once

// The fixed maps between a table's columns and a flow's layers. Their parameters are fitted before
// training and then stay constant, so they get no gradient.

#include "kernels/math/bijection.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

template <int Count, Lane V, class P>
FLOWGPU_INLINE void clear_gradients(P p) {
    FLOWGPU_UNROLL
    for (int k = 0; k < Count; ++k) p.set_work(k, V(0));
}

/// Johnson's S_U: y = (asinh((x - center) / width) - loc) / scale. It is a line near the center and
/// a logarithm far from it. Parameters: center, 1 / width, loc, 1 / scale, -log(width scale).
struct JohnsonMargin {
    static int parameter_count(const Settings& /*settings*/) { return 5; }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> forward(const Settings& /*settings*/, P p, V x) {
        const V u = (x - p(0)) * p(1);
        const V cosh = hypotenuse(u);
        const V far = log_positive(abs(u) + cosh);
        const V near = u * polynomial(u * u, 1.0, -1.0 / 6, 3.0 / 40, -5.0 / 112, 35.0 / 1152);
        const V angle = select(abs(u) < V(series_limit<V>), near, select(u < V(0), -far, far));
        return {(angle - p(2)) * p(3), p(4) - log_summand(cosh)};
    }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> inverse(const Settings& /*settings*/, P p, V y) {
        const V angle = y / p(3) + p(2);
        const V up = exp(abs(angle));
        const V down = V(1) / up;
        const V far = V(0.5) * (up - down);
        const V near = angle * polynomial(angle * angle, 1.0, 1.0 / 6, 1.0 / 120, 1.0 / 5040);
        const V u = select(abs(angle) < V(series_limit<V>), near, select(angle < V(0), -far, far));
        return {u / p(1) + p(0), abs(angle) + log_summand(fma(down * down, V(0.5), V(0.5))) - p(4)};
    }

    template <Lane V, class P, class Exchange>
    FLOWGPU_INLINE static void backward(const Settings& /*settings*/, P p, V x, Exchange exchange) {
        const V u = (x - p(0)) * p(1);
        const V over_cosh = V(1) / hypotenuse(u);
        exchange(p(1) * over_cosh * p(3), -(u * over_cosh) * (p(1) * over_cosh));
        clear_gradients<5, V>(p);
    }

private:
    /// Below this, the closed forms cancel, and the series above are exact to a rounding.
    template <class V>
    static constexpr double series_limit = is_single<V> ? 0.25 : 0.03;

    /// sqrt(1 + u^2), without overflow.
    template <Lane V>
    FLOWGPU_INLINE static V hypotenuse(V u) {
        return select(abs(u) > V(1e9), abs(u), sqrt_normal(fma(u, u, V(1))));
    }
};

/// y is the nearest of origin + k step, for a whole k, and stays within [least, most]. This undoes
/// dequantisation, and leaves the density alone. Parameters: origin, step, least, most.
struct Rounding {
    static int parameter_count(const Settings& /*settings*/) { return 4; }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> forward(const Settings& /*settings*/, P p, V x) {
        return {clamp(fma(floor((x - p(0)) / p(1) + V(0.5)), p(1), p(0)), p(2), p(3)), V(0)};
    }

    /// The middle of the cell.
    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> inverse(const Settings& /*settings*/, P /*p*/, V y) {
        return {y, V(0)};
    }

    template <Lane V, class P, class Exchange>
    FLOWGPU_INLINE static void backward(const Settings& /*settings*/, P p, V /*x*/,
                                        Exchange exchange) {
        exchange(V(0), V(0));
        clear_gradients<4, V>(p);
    }
};

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
