#pragma once

#include "kernels/math/activations.hpp"
#include "kernels/math/root.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

/// A Bernstein polynomial with increasing coefficients on [-bound, bound], and its tangents outside
/// (Sick et al. 2020, arXiv:2004.00464). With t the position in the interval, b_j the basis of
/// degree m, and d_j = theta_(j+1) - theta_j,
///
///     y = sum of b_j(t) (theta_j + t d_j)        dy/dt = (m + 1) sum of b_j(t) d_j
///
/// so the slope is a sum of positive terms, however small the increments are.
///
/// Of the `size` parameters, the first is theta_0 and the rest give d by softplus, with the outer
/// two repeated. If `Bounded`, all give d by softmax, between two fixed increments at each end that
/// make the tails the identity. Constants: the binomial coefficients of m.
template <bool Bounded>
struct BernsteinPolynomial {
    static int parameter_count(const Settings& settings) { return settings.size; }
    FLOWGPU_INLINE static int degree(const Settings& settings) {
        return settings.size + (Bounded ? 3 : 0);
    }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> forward(const Settings& settings, P p, V x) {
        return Curve<V, P>(settings, p).at(x);
    }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> inverse(const Settings& settings, P p, V y) {
        const Curve<V, P> curve(settings, p);
        return invert(y, {y}, [&](V x) { return curve.at(x); });
    }

    template <Lane V, class P, class Exchange>
    FLOWGPU_INLINE static void backward(const Settings& settings, P p, V x, Exchange exchange) {
        const Curve<V, P> curve(settings, p);
        const int m = curve.m;
        const V beyond = curve.position(x);
        const V t = clamp(beyond, V(0), V(1));
        const V rest = V(1) - t;
        V slope(0);
        V bend(0);
        V power(1);
        for (int j = 0; j <= m; ++j, power = power * t) {
            const V weight = V(p.constant(j)) * power;
            slope = fma(slope, rest, weight * curve.increment(j));
            if (j < m)
                bend = fma(bend, rest,
                           weight * V(m - j) * (curve.increment(j + 1) - curve.increment(j)));
        }
        const V over_span(0.5 / settings.bound);
        const Mapped<V> g = exchange(V(m + 1) * slope * over_span,
                                     select(beyond == t, bend / slope * over_span, V(0)));

        // b_j is built from both ends: its power of t going up, and that of 1 - t coming down.
        power = Bounded ? t * t : t;
        for (int j = edge; j <= m - edge; ++j, power = power * t)
            p.set_work(slot_of(j), V(p.constant(j)) * power);
        const V g_basis = fma(g.value, fma(V(m + 1), beyond - t, t), g.ladj / slope);
        V above = Bounded ? power * fma(V(m), rest, t) : power;  // the sum of the basis above j
        const V g_top = g_basis * power;
        V falling = Bounded ? rest * rest : rest;
        V mean(0);
        for (int j = m - edge; j >= edge; --j, falling = falling * rest) {
            const V basis = p.work(slot_of(j)) * falling;
            V g_increment = fma(g.value, above, g_basis * basis);
            above = above + basis;
            if constexpr (Bounded) {
                g_increment = g_increment * curve.share(slot_of(j));
                mean = mean + g_increment;
            } else {
                if (j == m - 1) g_increment = g_increment + g_top;
                if (j == 1)
                    g_increment = g_increment + fma(g.value, above, g_basis * falling * rest);
                g_increment = g_increment * sigmoid(p(j)).value;
            }
            p.set_work(slot_of(j), g_increment);
        }
        if constexpr (Bounded) {
            for (int k = 0; k < settings.size; ++k)
                p.set_work(k, curve.inner_span() * (p.work(k) - mean * curve.share(k)));
        } else {
            p.set_work(0, g.value);
        }
    }

private:
    /// How many increments at each end have no parameter of their own.
    static constexpr int edge = Bounded ? 2 : 1;
    FLOWGPU_INLINE static int slot_of(int j) { return Bounded ? j - edge : j; }

    /// Leaves the increments in `work`.
    template <Lane V, class P>
    struct Curve {
        P p;
        int m;
        V bound, start, fixed_increment;
        V largest{0};
        V over_total{1};

        FLOWGPU_INLINE Curve(const Settings& settings, P parameters)
            : p(parameters),
              m(degree(settings)),
              bound(settings.bound),
              start(Bounded ? -bound : p(0) - V(ln2 / 2 * settings.size)),
              fixed_increment((bound + bound) / V(m + 1)) {
            if constexpr (Bounded) {
                largest = p(0);
                for (int k = 1; k < settings.size; ++k) largest = at_least(p(k), largest);
                V total(0);
                for (int k = 0; k < settings.size; ++k) {
                    const V weight = share(k);
                    p.set_work(k, weight);
                    total = total + weight;
                }
                over_total = V(1) / total;
                for (int k = 0; k < settings.size; ++k)
                    p.set_work(k, p.work(k) * (over_total * inner_span()));
            } else {
                for (int k = 1; k < settings.size; ++k)
                    p.set_work(k, at_least(activate<Activation::softplus>(p(k)).value, V(1e-35)));
            }
        }

        [[nodiscard]] FLOWGPU_INLINE V share(int k) const {
            return exp2_bounded(at_least(p(k) - largest, V(-70)) * V(1 / ln2)) * over_total;
        }
        [[nodiscard]] FLOWGPU_INLINE V inner_span() const { return fixed_increment * V(m - 3); }
        [[nodiscard]] FLOWGPU_INLINE V position(V x) const { return (x + bound) / (bound + bound); }

        [[nodiscard]] FLOWGPU_INLINE V increment(int j) const {
            if (j >= edge && j <= m - edge) return p.work(slot_of(j));
            return Bounded ? fixed_increment : p.work(j == 0 ? 1 : m - 1);
        }

        [[nodiscard]] FLOWGPU_INLINE Mapped<V> at(V x) const {
            const V beyond = position(x);
            const V t = clamp(beyond, V(0), V(1));
            const V rest = V(1) - t;
            V level(0);
            V slope(0);
            V theta = start;
            V power(1);
            for (int j = 0; j <= m; ++j, power = power * t) {
                const V weight = V(p.constant(j)) * power;
                const V d = increment(j);
                level = fma(level, rest, weight * theta);
                slope = fma(slope, rest, weight * d);
                theta = theta + d;
            }
            return {fma(slope, fma(V(m + 1), beyond - t, t), level),
                    log_positive(slope / fixed_increment)};
        }
    };
};

using Bernstein = BernsteinPolynomial<false>;
using BoundedBernstein = BernsteinPolynomial<true>;

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
