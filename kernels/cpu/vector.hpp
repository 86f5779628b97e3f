#pragma once

// The CPU's lane type: one Highway vector of rows, with the vocabulary of math/lane.hpp.

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "kernels/math/lane.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

namespace hn = hwy::HWY_NAMESPACE;

template <Real T>
struct Mask {
    hn::Mask<hn::ScalableTag<T>> raw;

    FLOWGPU_INLINE friend Mask operator&&(Mask a, Mask b) { return {hn::And(a.raw, b.raw)}; }
    FLOWGPU_INLINE friend Mask operator||(Mask a, Mask b) { return {hn::Or(a.raw, b.raw)}; }
    FLOWGPU_INLINE friend Mask operator!(Mask a) { return {hn::Not(a.raw)}; }
};

template <Real T>
struct Vector {
    using Scalar = T;
    using Tag = hn::ScalableTag<T>;
    using Raw = hn::Vec<Tag>;
    static constexpr int width = static_cast<int>(hn::MaxLanes(Tag{}));

    Raw raw;

    Vector() = default;
    FLOWGPU_INLINE Vector(Raw value) : raw(value) {}
    template <class Number>
        requires std::is_arithmetic_v<Number>
    FLOWGPU_INLINE explicit Vector(Number value) : raw(hn::Set(Tag{}, static_cast<T>(value))) {}

    FLOWGPU_INLINE static Vector load(const T* from) { return hn::LoadU(Tag{}, from); }
    FLOWGPU_INLINE void store(T* to) const { hn::StoreU(raw, Tag{}, to); }

    /// Changes only the first `count` numbers, but rewrites a whole vector: masked stores are slow
    /// on AMD cores.
    FLOWGPU_INLINE void store_first(T* to, int count) const {
        if (count >= width) [[likely]] {
            store(to);
        } else {
            Vector(hn::IfThenElse(hn::FirstN(Tag{}, count), raw, load(to).raw)).store(to);
        }
    }

    [[nodiscard]] FLOWGPU_INLINE T sum() const { return hn::GetLane(hn::SumOfLanes(Tag{}, raw)); }

    FLOWGPU_INLINE friend Vector operator+(Vector a, Vector b) { return hn::Add(a.raw, b.raw); }
    FLOWGPU_INLINE friend Vector operator-(Vector a, Vector b) { return hn::Sub(a.raw, b.raw); }
    FLOWGPU_INLINE friend Vector operator*(Vector a, Vector b) { return hn::Mul(a.raw, b.raw); }
    FLOWGPU_INLINE friend Vector operator/(Vector a, Vector b) { return hn::Div(a.raw, b.raw); }
    FLOWGPU_INLINE friend Vector operator-(Vector a) { return hn::Neg(a.raw); }
    FLOWGPU_INLINE friend Mask<T> operator<(Vector a, Vector b) { return {hn::Lt(a.raw, b.raw)}; }
    FLOWGPU_INLINE friend Mask<T> operator>(Vector a, Vector b) { return {hn::Gt(a.raw, b.raw)}; }
    FLOWGPU_INLINE friend Mask<T> operator<=(Vector a, Vector b) { return {hn::Le(a.raw, b.raw)}; }
    FLOWGPU_INLINE friend Mask<T> operator>=(Vector a, Vector b) { return {hn::Ge(a.raw, b.raw)}; }
    FLOWGPU_INLINE friend Mask<T> operator==(Vector a, Vector b) { return {hn::Eq(a.raw, b.raw)}; }
};

template <Real T>
FLOWGPU_INLINE Vector<T> select(Mask<T> condition, Vector<T> yes, Vector<T> no) {
    return hn::IfThenElse(condition.raw, yes.raw, no.raw);
}

template <Real T>
FLOWGPU_INLINE Vector<T> fma(Vector<T> a, Vector<T> b, Vector<T> c) {
    return hn::MulAdd(a.raw, b.raw, c.raw);
}

// Given a NaN, x86 returns the second operand of max and min. Elsewhere a comparison is needed.
template <Real T>
FLOWGPU_INLINE Vector<T> at_least(Vector<T> x, Vector<T> low) {
    if constexpr (HWY_TARGET <= HWY_SSSE3) return hn::Max(low.raw, x.raw);
    return select(x < low, low, x);
}

template <Real T>
FLOWGPU_INLINE Vector<T> at_most(Vector<T> x, Vector<T> high) {
    if constexpr (HWY_TARGET <= HWY_SSSE3) return hn::Min(high.raw, x.raw);
    return select(x > high, high, x);
}

template <Real T>
FLOWGPU_INLINE Mask<T> is_nan(Vector<T> x) {
    return {hn::IsNaN(x.raw)};
}

template <Real T>
FLOWGPU_INLINE Vector<T> abs(Vector<T> x) {
    return hn::Abs(x.raw);
}

template <Real T>
FLOWGPU_INLINE Vector<T> sqrt(Vector<T> x) {
    return hn::Sqrt(x.raw);
}

/// A spline takes two of these for each bin, and that is most of its cost. With the range known
/// and base 2, this is 10 instructions to the 22 of a general exp.
template <Real T>
FLOWGPU_INLINE Vector<T> exp2_bounded(Vector<T> x) {
    using V = Vector<T>;
    constexpr int mantissa = std::numeric_limits<T>::digits - 1;
    // Adding this leaves round(x), with the exponent's bias, in the low bits.
    const V shifter(1.5 * static_cast<double>(1ULL << mantissa) + (std::numeric_limits<T>::max_exponent - 1));
    const V shifted = x + shifter;
    const V f = x - (shifted - shifter);
    const hn::RebindToUnsigned<typename V::Tag> bits;
    const V power = hn::BitCast(typename V::Tag{}, hn::ShiftLeft<mantissa>(hn::BitCast(bits, shifted.raw)));
    if constexpr (is_single<V>) {  // minimax, relative error 9e-8
        return power * polynomial(f, 1.0, 0.6931469776, 0.2402224209, 0.05550733737, 0.00967151264,
                                  0.00132647291);
    } else {  // Chebyshev, relative error 3e-17
        return power * polynomial(f, 1.0, 0.69314718055994531, 0.24022650695910098, 0.055504108664821594, 0.0096181291076068885, 0.0013333558146416935, 0.0001540353044173605, 1.5252733829836118e-5, 1.321544258792169e-6, 1.0178062445845774e-7, 7.0725859492692237e-9, 4.4549605981865184e-10);
    }
}

// Highway's functions hold for finite arguments in their range. These add the rest of IEEE's cases.

template <Real T>
FLOWGPU_INLINE Vector<T> exp(Vector<T> x) {
    using V = Vector<T>;
    const V limit(is_single<V> ? 110 : 750);
    return select(is_nan(x), x, V(hn::Exp(typename V::Tag{}, clamp(x, -limit, limit).raw)));
}

template <Real T>
FLOWGPU_INLINE Vector<T> expm1(Vector<T> x) {
    using V = Vector<T>;
    return select(abs(x) < V(1), V(hn::Expm1(typename V::Tag{}, x.raw)), exp(x) - V(1));
}

template <Real T>
FLOWGPU_INLINE Vector<T> log_positive(Vector<T> x) {
    using V = Vector<T>;
    return select(x < V(infinity), V(hn::Log(typename V::Tag{}, x.raw)), x);
}

template <Real T>
FLOWGPU_INLINE Vector<T> log(Vector<T> x) {
    using V = Vector<T>;
    return select(x > V(0), log_positive(x), select(x == V(0), V(-infinity), V(not_a_number)));
}

template <Real T>
FLOWGPU_INLINE Vector<T> log1p(Vector<T> x) {
    using V = Vector<T>;
    // The quotient cancels the rounding error of 1 + x.
    const V sum = x + V(1);
    return select(sum == V(1) || sum == V(infinity), x, log(sum) * (x / (sum - V(1))));
}

template <Real T>
FLOWGPU_INLINE Vector<T> tanh(Vector<T> x) {
    using V = Vector<T>;
    return select(is_nan(x), x, V(hn::Tanh(typename V::Tag{}, x.raw)));
}

template <Real T>
FLOWGPU_INLINE Vector<T> sin_pi(Vector<T> x) {
    return hn::Sin(typename Vector<T>::Tag{}, (x * Vector<T>(pi)).raw);
}

template <Real T>
FLOWGPU_INLINE Vector<T> cos_pi(Vector<T> x) {
    return hn::Cos(typename Vector<T>::Tag{}, (x * Vector<T>(pi)).raw);
}

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
