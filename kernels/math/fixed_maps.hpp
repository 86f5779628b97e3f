#pragma once

// Bijections without parameters. Outside a map's domain or range, the result is NaN and the ladj is
// -inf, which gives a density of 0.

#include "kernels/math/activations.hpp"
#include "kernels/math/bijection.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

template <Lane V>
struct Derivatives {
    V value, slope, ladj, ladj_slope;
};

/// A bijection from a `Curve` that has `at(bound, x)`, `solve(bound, y)`, and `in_domain` and
/// `in_range`, which must hold for NaN too.
template <class Curve>
struct FixedMap {
    static int parameter_count(const Settings& /*settings*/) { return 0; }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> forward(const Settings& settings, P /*p*/, V x) {
        const Derivatives<V> d = Curve::at(V(settings.bound), x);
        return within(Curve::in_domain(x), d.value, d.ladj);
    }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> inverse(const Settings& settings, P /*p*/, V y) {
        const V x = Curve::solve(V(settings.bound), y);
        return within(Curve::in_range(V(settings.bound), y), x,
                      -Curve::at(V(settings.bound), x).ladj);
    }

    template <Lane V, class P, class Exchange>
    FLOWGPU_INLINE static void backward(const Settings& settings, P /*p*/, V x, Exchange exchange) {
        const Derivatives<V> d = Curve::at(V(settings.bound), x);
        exchange(d.slope, d.ladj_slope);
    }

private:
    template <class Condition, Lane V>
    FLOWGPU_INLINE static Mapped<V> within(Condition inside, V value, V ladj) {
        return {select(inside, value, V(not_a_number)), select(inside, ladj, V(-infinity))};
    }
};

/// The defaults: the whole line, onto [-bound, bound].
struct OntoInterval {
    template <Lane V>
    FLOWGPU_INLINE static auto in_domain(V x) {
        return !(x < x);  // NOLINT(misc-redundant-expression): true in every lane
    }
    template <Lane V>
    FLOWGPU_INLINE static auto in_range(V bound, V y) {
        return !(abs(y) > bound);
    }
};

struct OntoPositive : OntoInterval {
    template <Lane V>
    FLOWGPU_INLINE static auto in_range(V /*bound*/, V y) {
        return !(y < V(0));
    }
};

/// y = x / (1 + |x| / bound).
struct SoftclipCurve : OntoInterval {
    template <Lane V>
    FLOWGPU_INLINE static Derivatives<V> at(V bound, V x) {
        const V shrink = bound / (bound + abs(x));
        const V sign = select(x < V(0), V(-1), V(1));
        const V value =
            select(abs(x) == V(infinity), sign * bound, clamp(x * shrink, -bound, bound));
        return {value, square(shrink), V(2) * log(shrink), V(-2) * sign * shrink / bound};
    }
    template <Lane V>
    FLOWGPU_INLINE static V solve(V bound, V y) {
        return y * bound / (bound - abs(y));
    }
};

/// Half a turn of a circle of circumference 2 bound. Any x is taken modulo that.
struct CircularShiftCurve : OntoInterval {
    template <Lane V>
    FLOWGPU_INLINE static Derivatives<V> at(V bound, V x) {
        return {solve(bound, x), V(1), V(0), V(0)};
    }
    template <Lane V>
    FLOWGPU_INLINE static V solve(V bound, V y) {
        const V turn = bound + bound;
        return clamp(fma(-floor(y / turn), turn, y) - bound, -bound, bound);
    }
    template <Lane V>
    FLOWGPU_INLINE static auto in_range(V /*bound*/, V y) {
        return in_domain(y);
    }
};

/// y = sin x on [-pi / 2, pi / 2], or with `Shifted`, y = -cos x on [0, pi].
template <bool Shifted>
struct SineCurve : OntoInterval {
    template <Lane V>
    FLOWGPU_INLINE static Derivatives<V> at(V /*bound*/, V x) {
        const V sine = sin_pi(x * V(1 / pi));
        const V cosine = cos_pi(x * V(1 / pi));
        const V value = Shifted ? -cosine : sine;
        const V slope = abs(Shifted ? sine : cosine);
        return {value, slope, log(slope), -value / slope};
    }
    template <Lane V>
    FLOWGPU_INLINE static V solve(V /*bound*/, V y) {
        return Shifted ? acos(-y) : asin(y);
    }
    template <Lane V>
    FLOWGPU_INLINE static auto in_domain(V x) {
        return Shifted ? !(x < V(0) || x > V(pi)) : !(abs(x) > V(pi / 2));
    }
};

struct TanhCurve : OntoInterval {
    template <Lane V>
    FLOWGPU_INLINE static Derivatives<V> at(V /*bound*/, V x) {
        const V value = tanh(x);
        const V small = exp(V(-2) * abs(x));
        return {value, V(4) * small / square(V(1) + small), V(2) * (V(ln2) - abs(x) - log1p(small)),
                V(-2) * value};
    }
    template <Lane V>
    FLOWGPU_INLINE static V solve(V /*bound*/, V y) {
        return V(0.5) * (log1p(y) - log1p(-y));
    }
};

struct ExpCurve : OntoPositive {
    template <Lane V>
    FLOWGPU_INLINE static Derivatives<V> at(V /*bound*/, V x) {
        const V value = exp(x);
        return {value, value, x, V(1)};
    }
    template <Lane V>
    FLOWGPU_INLINE static V solve(V /*bound*/, V y) {
        return log(y);
    }
};

struct SigmoidCurve : OntoInterval {
    template <Lane V>
    FLOWGPU_INLINE static Derivatives<V> at(V /*bound*/, V x) {
        const Jet<V> s = sigmoid(x);
        return {s.value, s.slope, -abs(x) - V(2) * log1p(exp(-abs(x))), V(1) - s.value - s.value};
    }
    template <Lane V>
    FLOWGPU_INLINE static V solve(V /*bound*/, V y) {
        return log(y) - log1p(-y);
    }
    template <Lane V>
    FLOWGPU_INLINE static auto in_range(V /*bound*/, V y) {
        return !(y < V(0) || y > V(1));
    }
};

struct SoftplusCurve : OntoPositive {
    template <Lane V>
    FLOWGPU_INLINE static Derivatives<V> at(V /*bound*/, V x) {
        const V excess = log1p(exp(-abs(x)));
        const V slope = sigmoid(x).value;
        return {at_least(x, V(0)) + excess, slope, at_most(x, V(0)) - excess, V(1) - slope};
    }
    template <Lane V>
    FLOWGPU_INLINE static V solve(V /*bound*/, V y) {
        return y + log(-expm1(-y));
    }
};

using Softclip = FixedMap<SoftclipCurve>;
using CircularShift = FixedMap<CircularShiftCurve>;
using Sin = FixedMap<SineCurve<false>>;
using Cos = FixedMap<SineCurve<true>>;
using Tanh = FixedMap<TanhCurve>;
using Exp = FixedMap<ExpCurve>;
using Sigmoid = FixedMap<SigmoidCurve>;
using Softplus = FixedMap<SoftplusCurve>;

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
