#pragma once

#include "kernels/math/bijection.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

/// y = x + shift. Parameters: shift.
struct Additive {
    static int parameter_count(const Settings& /*settings*/) { return 1; }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> forward(const Settings& /*settings*/, P p, V x) {
        return {x + p(0), V(0)};
    }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> inverse(const Settings& /*settings*/, P p, V y) {
        return {y - p(0), V(0)};
    }

    template <Lane V, class P, class Exchange>
    FLOWGPU_INLINE static void backward(const Settings& /*settings*/, P p, V /*x*/,
                                        Exchange exchange) {
        p.set_work(0, exchange(V(1), V(0)).value);
    }
};

/// y = exp(a) x + shift, with a bounded so that the slope stays in (slope, 1 / slope).
/// Parameters: shift, a.
struct MonotonicAffine {
    static int parameter_count(const Settings& /*settings*/) { return 2; }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> forward(const Settings& settings, P p, V x) {
        const V a = SoftBound<V>(settings.inverse_log_slope)(p(1));
        return {fma(x, exp2_bounded(a * V(1 / ln2)), p(0)), a};
    }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> inverse(const Settings& settings, P p, V y) {
        const V a = -SoftBound<V>(settings.inverse_log_slope)(p(1));
        return {(y - p(0)) * exp2_bounded(a * V(1 / ln2)), a};
    }

    template <Lane V, class P, class Exchange>
    FLOWGPU_INLINE static void backward(const Settings& settings, P p, V x, Exchange exchange) {
        const SoftBound<V> bounded(settings.inverse_log_slope);
        const V scale = bounded.exp(p(1));
        const Mapped<V> g = exchange(scale, V(0));
        p.set_work(0, g.value);
        p.set_work(1, bounded.pull(p(1), fma(g.value * x, scale, g.ladj)));
    }
};

/// y = scale x + loc, for any scale but 0. Parameters: loc, scale.
struct Affine {
    static int parameter_count(const Settings& /*settings*/) { return 2; }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> forward(const Settings& /*settings*/, P p, V x) {
        return {fma(x, p(1), p(0)), log(abs(p(1)))};
    }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> inverse(const Settings& /*settings*/, P p, V y) {
        return {(y - p(0)) / p(1), -log(abs(p(1)))};
    }

    template <Lane V, class P, class Exchange>
    FLOWGPU_INLINE static void backward(const Settings& /*settings*/, P p, V x, Exchange exchange) {
        const Mapped<V> g = exchange(p(1), V(0));
        p.set_work(0, g.value);
        p.set_work(1, fma(g.value, x, g.ladj / p(1)));
    }
};

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
