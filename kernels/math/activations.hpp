#pragma once

#include "kernels/math/normal.hpp"
#include "kernels/math/settings.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

/// A function's value and first two derivatives at a point. The compiler drops the unused ones.
template <Lane V>
struct Jet {
    V value;
    V slope;
    V curvature;
};

inline constexpr double leak = 0.01;

template <Lane V>
FLOWGPU_INLINE Jet<V> sigmoid(V x) {
    const V small = exp(-abs(x));
    const V upper = reciprocal(V(1) + small);
    const V lower = small * upper;
    const V slope = upper * lower;
    return {select(x < V(0), lower, upper), slope,
            slope * select(x < V(0), upper - lower, lower - upper)};
}

template <Activation Kind, Lane V>
FLOWGPU_INLINE Jet<V> activate(V x) {
    if constexpr (Kind == Activation::relu) {
        return {larger(x, V(0)), select(x > V(0), V(1), V(0)), V(0)};
    } else if constexpr (Kind == Activation::leaky_relu) {
        return {larger(x, V(leak) * x), select(x > V(0), V(1), V(leak)), V(0)};
    } else if constexpr (Kind == Activation::elu) {
        // Hidden units are summed, so it is the absolute error that counts: no need for expm1.
        const V e = exp2_bounded(clamp(x, V(-80), V(0)) * V(1 / ln2));
        return {select(x > V(0), x, e - V(1)), e, select(x > V(0), V(0), e)};
    } else if constexpr (Kind == Activation::gelu) {
        const NormalAt<V> normal = normal_at(x);
        return {x * normal.cdf, fma(x, normal.density, normal.cdf),
                normal.density * (V(2) - x * x)};
    } else if constexpr (Kind == Activation::silu) {
        const Jet<V> s = sigmoid(x);
        return {x * s.value, fma(x, s.slope, s.value), fma(x, s.curvature, s.slope + s.slope)};
    } else if constexpr (Kind == Activation::softplus) {
        const Jet<V> s = sigmoid(x);
        return {at_least(x, V(0)) + log1p(exp(-abs(x))), s.value, s.slope};
    } else if constexpr (Kind == Activation::sine || Kind == Activation::cosine) {
        const V sine = sin_pi(x * V(1 / pi));
        const V cosine = cos_pi(x * V(1 / pi));
        return Kind == Activation::sine ? Jet<V>{sine, cosine, -sine}
                                        : Jet<V>{cosine, -sine, -cosine};
    } else if constexpr (Kind == Activation::inverse_root) {
        const V root = V(1) / sqrt(x);
        const V slope = V(-0.5) * root * root * root;
        return {root, slope, V(-1.5) * slope * root * root};
    } else if constexpr (Kind == Activation::bounded_exp) {  // exp(x / (1 + |x| / 7))
        const V shrink = reciprocal(fma(abs(x), V(1.0 / 7), V(1)));
        const V value = exp2_bounded(x * shrink * V(1 / ln2));
        const V slope = value * shrink * shrink;
        return {value, slope,
                slope * shrink * (shrink - select(x < V(0), V(-2.0 / 7), V(2.0 / 7)))};
    } else {
        static_assert(Kind == Activation::tanh);
        const V e = exp2_bounded(clamp(x, V(-20), V(20)) * V(2 / ln2));
        const V gap = quotient(V(2), e + V(1));
        const V value = V(1) - gap;
        const V slope = e * gap * gap;
        return {value, slope, V(-2) * value * slope};
    }
}

template <Activation Kind>
struct ActivationTag {
    template <Lane V>
    FLOWGPU_INLINE Jet<V> operator()(V x) const {
        return activate<Kind>(x);
    }
};

/// Calls `function(f)`, where `f(x)` is the activation's jet, so that loops hold no switch.
template <class Function>
FLOWGPU_INLINE void with_activation(Activation kind, Function function) {
    switch (kind) {
        case Activation::none: return;
        case Activation::relu: return function(ActivationTag<Activation::relu>{});
        case Activation::leaky_relu: return function(ActivationTag<Activation::leaky_relu>{});
        case Activation::elu: return function(ActivationTag<Activation::elu>{});
        case Activation::gelu: return function(ActivationTag<Activation::gelu>{});
        case Activation::silu: return function(ActivationTag<Activation::silu>{});
        case Activation::softplus: return function(ActivationTag<Activation::softplus>{});
        case Activation::tanh: return function(ActivationTag<Activation::tanh>{});
        case Activation::sine: return function(ActivationTag<Activation::sine>{});
        case Activation::cosine: return function(ActivationTag<Activation::cosine>{});
        case Activation::bounded_exp: return function(ActivationTag<Activation::bounded_exp>{});
        case Activation::inverse_root: return function(ActivationTag<Activation::inverse_root>{});
    }
}

/// The two activations cheap enough to apply as a product leaves its registers.
template <Lane V>
FLOWGPU_INLINE V rectify(Activation kind, V x) {
    if (kind == Activation::relu) return activate<Activation::relu>(x).value;
    if (kind == Activation::leaky_relu) return activate<Activation::leaky_relu>(x).value;
    return x;
}

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
