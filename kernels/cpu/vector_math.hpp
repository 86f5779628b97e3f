#pragma once

// Elementary functions of vectors.

#include <hwy/contrib/math/math-inl.h>

#include "kernels/cpu/vector.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

template <class V>
concept IsVector = requires { V::width; };

template <IsVector V>
inline constexpr int mantissa_bits = std::numeric_limits<typename V::Scalar>::digits - 1;
template <IsVector V>
inline constexpr int exponent_bias = std::numeric_limits<typename V::Scalar>::max_exponent - 1;

/// 2^f for |f| <= 1 / 2.
template <IsVector V>
FLOWGPU_INLINE V exp2_of_fraction(V f) {
    if constexpr (is_single<V>) {  // minimax, relative error 9e-8
        return polynomial(f, 1.0, 0.6931469776, 0.2402224209, 0.05550733737, 0.00967151264,
                          0.00132647291);
    } else {  // Chebyshev, relative error 2e-17
        return polynomial(f, 1.0, 0.69314718055994531, 0.24022650695910098, 0.055504108664821594,
                          0.0096181291076068885, 0.0013333558146416935, 0.0001540353044173605,
                          1.5252733829836118e-5, 1.321544258792169e-6, 1.0178062445845774e-7,
                          7.0725859492692237e-9, 4.4549605981865184e-10);
    }
}

/// A spline takes two of these for each bin, and that is most of its cost. With the range known
/// and base 2, it is half the instructions of a general exp.
template <Real T, int... Part>
FLOWGPU_INLINE Registers<T, Part...> exp2_bounded(Registers<T, Part...> x) {
    using V = Registers<T, Part...>;
#if HWY_TARGET <= HWY_AVX3
    const V whole{hn::Round(x.raw[Part])...};
    const V rest = exp2_of_fraction(x - whole);
    if constexpr (is_single<V>)
        return {{_mm512_scalef_ps(rest.raw[Part].raw, whole.raw[Part].raw)}...};
    else
        return {{_mm512_scalef_pd(rest.raw[Part].raw, whole.raw[Part].raw)}...};
#else
    // Adding this leaves round(x), with the exponent's bias, in the low bits.
    const V shifter(1.5 * static_cast<double>(1ULL << mantissa_bits<V>) + exponent_bias<V>);
    const V shifted = x + shifter;
    const typename V::Tag tag;
    const hn::RebindToUnsigned<typename V::Tag> bits;
    const V power{hn::BitCast(
        tag, hn::ShiftLeft<mantissa_bits<V> >(hn::BitCast(bits, shifted.raw[Part])))...};
    return power * exp2_of_fraction(x - (shifted - shifter));
#endif
}

#define FLOWGPU_HIGHWAY(name) [](auto tag, auto raw) { return hn::name(tag, raw); }

// Highway's functions hold for finite arguments in their range. These add the rest of IEEE's cases.

template <IsVector V>
FLOWGPU_INLINE V exp(V x) {
    const V limit(is_single<V> ? 110 : 750);
    return select(is_nan(x), x, clamp(x, -limit, limit).map(FLOWGPU_HIGHWAY(Exp)));
}

template <IsVector V>
FLOWGPU_INLINE V expm1(V x) {
    return select(abs(x) < V(1), x.map(FLOWGPU_HIGHWAY(Expm1)), exp(x) - V(1));
}

template <IsVector V>
FLOWGPU_INLINE V log_positive(V x) {
    return select(x < V(infinity), x.map(FLOWGPU_HIGHWAY(Log)), x);
}

template <IsVector V>
FLOWGPU_INLINE V log(V x) {
    return select(x > V(0), log_positive(x), select(x == V(0), V(-infinity), V(not_a_number)));
}

template <IsVector V>
FLOWGPU_INLINE V log1p(V x) {
    // The quotient cancels the rounding error of 1 + x.
    const V sum = x + V(1);
    return select(sum == V(1) || sum == V(infinity), x, log(sum) * (x / (sum - V(1))));
}

template <IsVector V>
FLOWGPU_INLINE V tanh(V x) {
    return select(is_nan(x), x, x.map(FLOWGPU_HIGHWAY(Tanh)));
}

/// A scalar function of each pair of numbers.
template <IsVector V, class Function>
FLOWGPU_INLINE V one_by_one(V a, V b, Function function) {
    typename V::Scalar left[V::width];
    typename V::Scalar right[V::width];
    a.store(left);
    b.store(right);
    for (int i = 0; i < V::width; ++i) left[i] = function(left[i], right[i]);
    return V::load(left);
}

template <IsVector V>
FLOWGPU_INLINE V pow(V base, V exponent) {
    return one_by_one(base, exponent, [](auto a, auto b) { return std::pow(a, b); });
}

template <IsVector V>
FLOWGPU_INLINE V asin(V x) {
    return x.map(FLOWGPU_HIGHWAY(Asin));
}

template <IsVector V>
FLOWGPU_INLINE V acos(V x) {
    return x.map(FLOWGPU_HIGHWAY(Acos));
}

/// Highway's sine and cosine hold up to 39,000. Past that, `exact` takes the place of `near`.
template <IsVector V, class Exact>
FLOWGPU_INLINE V for_any_angle(V x, V near, Exact exact) {
    const auto far = !(abs(x) < V(39000));
    return any(far) ? select(far, one_by_one(x, x, exact), near) : near;
}

template <IsVector V>
FLOWGPU_INLINE V sin(V x) {
    return for_any_angle(x, x.map(FLOWGPU_HIGHWAY(Sin)), [](auto a, auto) { return std::sin(a); });
}

template <IsVector V>
FLOWGPU_INLINE V cos(V x) {
    return for_any_angle(x, x.map(FLOWGPU_HIGHWAY(Cos)), [](auto a, auto) { return std::cos(a); });
}

template <IsVector V>
FLOWGPU_INLINE V sin_pi(V x) {
    return (x * V(pi)).map(FLOWGPU_HIGHWAY(Sin));
}

template <IsVector V>
FLOWGPU_INLINE V cos_pi(V x) {
    return (x * V(pi)).map(FLOWGPU_HIGHWAY(Cos));
}

#undef FLOWGPU_HIGHWAY

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
