#pragma once

// Maps from a bounded feature onto the whole line. Outside the bounds, the result is NaN and the
// ladj is -inf. A bound belongs to the support, because data and draws can round onto it: a point
// there counts as lying `gap` inside.

#include "kernels/math/fixed_maps.hpp"
#include "kernels/math/margins.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

template <Lane V>
FLOWGPU_INLINE Mapped<V> unless_outside(V distance, V value, V ladj) {
    return {select(distance < V(0), V(not_a_number), value),
            select(distance < V(0), V(-infinity), ladj)};
}

/// y = Phi^-1((x - lower) / (upper - lower)), so that a standard normal y is a uniform x.
/// Parameters: lower, upper, gap.
struct BothBounds {
    static int parameter_count(const Settings& /*settings*/) { return 3; }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> forward(const Settings& /*settings*/, P p, V x) {
        const V width = p(1) - p(0);
        const auto low = x - p(0) < p(1) - x;
        const V distance = select(low, x - p(0), p(1) - x);
        const V share = select(distance <= V(0), p(2), distance) / width;
        const V size = normal_tail_point(log(at_least(share, V(is_single<V> ? 1e-37 : 1e-300))));
        return unless_outside(distance, select(low, -size, size), ladj(size, width));
    }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> inverse(const Settings& /*settings*/, P p, V y) {
        const V width = p(1) - p(0);
        const V distance = width * normal_at(-abs(y)).cdf;
        return {select(y < V(0), p(0) + distance, p(1) - distance), -ladj(y, width)};
    }

    template <Lane V, class P, class Exchange>
    FLOWGPU_INLINE static void backward(const Settings& settings, P p, V x, Exchange exchange) {
        const Mapped<V> y = forward(settings, p, x);
        const V slope = exp(y.ladj);
        exchange(slope, y.value * slope);
        clear_gradients<3, V>(p);
    }

private:
    template <Lane V>
    FLOWGPU_INLINE static V ladj(V y, V width) {
        return fma(V(0.5) * y, y, V(half_log_two_pi) - log_summand(width));
    }
};

/// x = bound + unit softplus(y) above a lower bound, and its mirror image for an upper bound, whose
/// unit is negative. Far from the bound it is a line, so it adds no tail there.
/// Parameters: bound, unit, gap.
struct OneBound {
    static int parameter_count(const Settings& /*settings*/) { return 3; }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> forward(const Settings& /*settings*/, P p, V x) {
        const V distance = (x - p(0)) / p(1);
        const V inside = within(p, distance);
        const V log_rise = log(-expm1(-inside));
        return unless_outside(distance, mirrored(p, inside + log_rise),
                              -log_rise - log_summand(abs(p(1))));
    }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> inverse(const Settings& /*settings*/, P p, V y) {
        const Derivatives<V> d = SoftplusCurve::at(V(1), mirrored(p, y));
        return {fma(d.value, p(1), p(0)), d.ladj + log_summand(abs(p(1)))};
    }

    template <Lane V, class P, class Exchange>
    FLOWGPU_INLINE static void backward(const Settings& /*settings*/, P p, V x, Exchange exchange) {
        const V inside = within(p, (x - p(0)) / p(1));
        const V slope = V(-1) / expm1(-inside);
        exchange(slope / abs(p(1)), -exp(-inside) * slope / p(1));
        clear_gradients<3, V>(p);
    }

private:
    template <Lane V, class P>
    FLOWGPU_INLINE static V within(P p, V distance) {
        return select(distance <= V(0), p(2) / abs(p(1)), distance);
    }

    template <Lane V, class P>
    FLOWGPU_INLINE static V mirrored(P p, V value) {
        return select(p(1) < V(0), -value, value);
    }
};

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
