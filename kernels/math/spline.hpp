#pragma once

#include "kernels/math/fixed_maps.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

/// The monotonic rational-quadratic spline of Durkan et al. (2019), arXiv:1906.04032. In a bin,
///
///     y = y0 + (y1 - y0) (s z^2 + d0 z (1 - z)) / (s + (d0 + d1 - 2 s) z (1 - z))
///
/// where z is the position in the bin, s its secant slope, and d0, d1 the slopes at its knots.
/// Outside (-bound, bound) it is the identity.
/// Parameters: K widths, K heights, and the K - 1 slopes at the inner knots. With `flag`, the
/// slopes at the two ends are parameters too. With `count` 1 it is circular: x first takes half a
/// turn.
struct Spline {
    FLOWGPU_INLINE static int parameter_count(const Settings& settings) {
        return 3 * settings.size + (settings.flag ? 1 : -1);
    }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> forward(const Settings& settings, P p, V x) {
        x = turned(settings, x);
        const Bin<V> bin = find_bin<false>(settings, p, x);
        const Curve<V> curve(bin, bin.position, bin.remainder);
        return identity_outside(settings, x, bin.y.point(settings, curve.rise()), curve.ladj());
    }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> inverse(const Settings& settings, P p, V y) {
        const Bin<V> bin = find_bin<true>(settings, p, y);
        // The quadratic's root as z = a / (a + b), with a and b sums of non-negative terms. The
        // textbook discriminant cancels, and goes negative near the knots of a steep spline.
        const V su = (bin.secant + bin.secant) * bin.position;
        const V sv = (bin.secant + bin.secant) * bin.remainder;
        const V q = bin.d0 * bin.remainder - bin.d1 * bin.position;
        const V t = abs(q) + sqrt_normal(fma(q, q, su * sv));
        const V a = select(q < V(0), t, su);
        const V b = select(q < V(0), sv, t);
        const V scale = reciprocal(a + b);
        const Curve<V> curve(bin, a * scale, b * scale);
        const Mapped<V> x =
            identity_outside(settings, y, bin.x.point(settings, curve.z), -curve.ladj());
        return {turned(settings, x.value), x.ladj};
    }

    template <Lane V, class P, class Exchange>
    FLOWGPU_INLINE static void backward(const Settings& settings, P p, V x, Exchange exchange) {
        x = turned(settings, x);
        const Bin<V> bin = find_bin<false>(settings, p, x);
        const Curve<V> c(bin, bin.position, bin.remainder);
        const V s = bin.secant;
        const V span(2 * settings.bound);
        const V over_numerator = reciprocal(c.slope_numerator);
        const V tilt = c.rest - c.z;
        const V ladj_by_z = V(2) * ((bin.d1 * c.z + s * tilt - bin.d0 * c.rest) * over_numerator -
                                    (bin.d0 + bin.d1 - s - s) * tilt * c.over_denominator);
        const V over_width = reciprocal(bin.x.fraction());
        const V ladj_by_x = quotient(ladj_by_z * over_width, span);

        const auto outside = is_outside(settings, x);
        const Mapped<V> g =
            exchange(select(outside, V(1), c.slope()), select(outside, V(0), ladj_by_x));
        const V g_y = select(outside, V(0), g.value) * span;  // from here on, on the unit square
        const V g_ladj = select(outside, V(0), g.ladj);
        const V g_x = fma(g_y, c.slope(), g_ladj * ladj_by_z * over_width);

        const V g_rise = g_y * bin.y.fraction();
        const V g_top = g_rise * c.over_denominator;
        const V g_bottom = -fma(g_rise, c.rise(), g_ladj + g_ladj) * c.over_denominator;
        const V g_slope = g_ladj * over_numerator;
        const V g_log_s =
            fma(s, g_top * c.z2 + g_bottom * (c.z2 + c.rest2) + V(2) * g_slope * c.both,
                g_ladj + g_ladj);
        const V g_log_d0 = bin.d0 * fma(g_top + g_bottom, c.both, g_slope * c.rest2);
        const V g_log_d1 = bin.d1 * fma(g_bottom, c.both, g_slope * c.z2);

        const int bins = settings.size;
        pull_axis(settings, p, 0, bin.x, bin.index, -g_x, -fma(g_log_s, over_width, g_x * c.z));
        pull_axis(settings, p, bins, bin.y, bin.index, g_y,
                  fma(g_y, c.rise(), quotient(g_log_s, bin.y.fraction())));
        const SoftBound<V> bounded(settings.inverse_log_slope);
        const V g_left = bounded.pull(bin.raw_d0, g_log_d0);
        const V g_right = bounded.pull(bin.raw_d1, g_log_d1);
        V knot(settings.flag ? -1 : 0);
        for (int k = 2 * bins; k < parameter_count(settings); ++k) {
            const V right = select(bin.index == knot, g_right, V(0));
            knot = knot + V(1);
            p.set_work(k, select(bin.index == knot, g_left, right));
        }
    }

private:
    /// A bin along one axis, before the softmax's division: [start, start + size] of [0, total].
    template <Lane V>
    struct Extent {
        V start;
        V size;
        V over_total;

        [[nodiscard]] FLOWGPU_INLINE V fraction() const { return size * over_total; }

        [[nodiscard]] FLOWGPU_INLINE V point(const Settings& settings, V position) const {
            const V bound(settings.bound);
            return at_most(fma(fma(position, size, start) * over_total, bound + bound, -bound),
                           bound);
        }
    };

    template <Lane V>
    struct Bin {
        Extent<V> x, y;
        V index;
        V position, remainder;  ///< how far the input is through the bin, and 1 - that
        V secant, d0, d1;
        V raw_d0, raw_d1;
    };

    /// The terms that the value, the slope and their gradients share.
    template <Lane V>
    struct Curve {
        V z, rest, z2, rest2, both, secant, top, over_denominator, slope_numerator;

        FLOWGPU_INLINE Curve(const Bin<V>& bin, V position, V remainder)
            : z(position),
              rest(remainder),
              z2(z * z),
              rest2(rest * rest),
              both(z * rest),
              secant(bin.secant),
              top(fma(secant, z2, bin.d0 * both)),
              over_denominator(reciprocal(top + fma(secant, rest2, bin.d1 * both))),
              slope_numerator(fma(bin.d0, rest2, fma(bin.d1, z2, (secant + secant) * both))) {}

        [[nodiscard]] FLOWGPU_INLINE V rise() const { return top * over_denominator; }
        [[nodiscard]] FLOWGPU_INLINE V slope() const {
            return square(secant * over_denominator) * slope_numerator;
        }
        [[nodiscard]] FLOWGPU_INLINE V ladj() const { return log_summand(slope()); }
    };

    /// Finds the bin that holds `value`, along y if `Inverse`. Leaves the bins' sizes in `work`.
    template <bool Inverse, Lane V, class P>
    FLOWGPU_INLINE static Bin<V> find_bin(const Settings& settings, P p, V value) {
        const int bins = settings.size;
        const int along = Inverse ? bins : 0;
        const int across = Inverse ? 0 : bins;
        const SoftBound<V> bounded_size(2 * settings.inverse_log_slope);
        for (int k = 0; k < bins && !p.prepared(); ++k) {
            const V width = bounded_size.exp(p(k));
            const V height = bounded_size.exp(p(bins + k));
            p.set_work(k, width);
            p.set_work(bins + k, height);
        }
        V total_along(0);
        V total_across(0);
        for (int k = 0; k < bins; ++k) {
            total_along = total_along + p.work(along + k);
            total_across = total_across + p.work(across + k);
        }

        // The running sums below repeat those above, so the last knot is the total to the bit.
        const V bound(settings.bound);
        const V target =
            clamp(divide_by_setting(value + bound, 2 * settings.bound), V(0), V(1)) * total_along;
        Extent<V> a{V(0), p.work(along), reciprocal(total_along)};
        Extent<V> b{V(0), p.work(across), reciprocal(total_across)};
        V knot_along = a.size;
        V knot_across = b.size;
        V index(0);
        const int inner_slopes = 2 * bins + (settings.flag ? 1 : 0);
        V raw_d0 = settings.flag ? p(2 * bins) : V(0);
        V raw_d1(0);
        auto in_previous = V(0) < bound;
        for (int k = 1; k < bins; ++k) {
            const auto past = knot_along < target;
            const V size_along = p.work(along + k);
            const V size_across = p.work(across + k);
            const V raw = p(inner_slopes + k - 1);
            a.start = select(past, knot_along, a.start);
            b.start = select(past, knot_across, b.start);
            a.size = select(past, size_along, a.size);
            b.size = select(past, size_across, b.size);
            raw_d0 = select(past, raw, raw_d0);
            raw_d1 = select(in_previous, raw, raw_d1);
            index = index + select(past, V(1), V(0));
            in_previous = past;
            knot_along = knot_along + size_along;
            knot_across = knot_across + size_across;
        }
        raw_d1 = select(in_previous, settings.flag ? p(3 * bins) : V(0), raw_d1);

        const V end = a.start + a.size;
        const V over_size = reciprocal(end - a.start);
        const Extent<V>& x = Inverse ? b : a;
        const Extent<V>& y = Inverse ? a : b;
        const SoftBound<V> bounded_slope(settings.inverse_log_slope);
        return {x,
                y,
                index,
                (target - a.start) * over_size,
                (end - target) * over_size,
                quotient(y.fraction(), x.fraction()),
                bounded_slope.exp(raw_d0),
                bounded_slope.exp(raw_d1),
                raw_d0,
                raw_d1};
    }

    template <Lane V>
    FLOWGPU_INLINE static V turned(const Settings& settings, V x) {
        return settings.count == 1 ? CircularShiftCurve::solve(V(settings.bound), x) : x;
    }

    /// The ends count as outside, which pins them exactly, unless they have slopes of their own.
    template <Lane V>
    FLOWGPU_INLINE static auto is_outside(const Settings& settings, V x) {
        return settings.flag ? abs(x) > V(settings.bound) : abs(x) >= V(settings.bound);
    }

    template <Lane V>
    FLOWGPU_INLINE static Mapped<V> identity_outside(const Settings& settings, V input, V value,
                                                     V ladj) {
        const auto outside = is_outside(settings, input);
        return {select(outside, input, value), select(outside, V(0), ladj)};
    }

    /// Takes the cotangents of the bin's start and size, as fractions, back through the softmax.
    template <Lane V, class P>
    FLOWGPU_INLINE static void pull_axis(const Settings& settings, P p, int first,
                                         const Extent<V>& axis, V index, V g_start, V g_size) {
        const SoftBound<V> bounded(2 * settings.inverse_log_slope);
        const V mean = fma(g_start, axis.start, g_size * axis.size) * axis.over_total;
        const V before = (g_start - mean) * axis.over_total;
        const V within = (g_size - mean) * axis.over_total;
        const V after = -mean * axis.over_total;
        V bin(0);
        for (int k = first; k < first + settings.size; ++k) {
            const V g = select(bin < index, before, select(bin == index, within, after));
            p.set_work(k, bounded.pull(p(k), g * p.work(k)));
            bin = bin + V(1);
        }
    }
};

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
