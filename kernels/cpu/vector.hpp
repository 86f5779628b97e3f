#pragma once

// The CPU's lane type: one Highway vector of rows, with the vocabulary of math/lane.hpp.

#include <hwy/highway.h>

#include "kernels/math/lane.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

namespace hn = hwy::HWY_NAMESPACE;

template <Real T>
struct Mask {
    hn::Mask<hn::ScalableTag<T>> raw;

    FLOWGPU_INLINE friend Mask operator&&(Mask a, Mask b) { return {hn::And(a.raw, b.raw)}; }
    FLOWGPU_INLINE friend Mask operator||(Mask a, Mask b) { return {hn::Or(a.raw, b.raw)}; }
    FLOWGPU_INLINE friend bool any(Mask a) { return !hn::AllFalse(hn::ScalableTag<T>{}, a.raw); }
    FLOWGPU_INLINE friend Mask operator!(Mask a) { return {hn::Not(a.raw)}; }
};

template <Real T>
struct Vector {
    using Scalar = T;
    using Tag = hn::ScalableTag<T>;
    using Condition = Mask<T>;
    static constexpr int width = static_cast<int>(hn::MaxLanes(Tag{}));

    hn::Vec<Tag> raw;

    Vector() = default;
    FLOWGPU_INLINE Vector(hn::Vec<Tag> value) : raw(value) {}
    template <class Number>
        requires std::is_arithmetic_v<Number>
    FLOWGPU_INLINE explicit Vector(Number value) : raw(hn::Set(Tag{}, static_cast<T>(value))) {}

    FLOWGPU_INLINE static Vector load(const T* from) { return {hn::LoadU(Tag{}, from)}; }

    FLOWGPU_INLINE void store(T* to) const { hn::StoreU(raw, Tag{}, to); }

    /// Changes only the first `count` numbers, but rewrites a whole vector: masked stores are slow
    /// on AMD cores.
    FLOWGPU_INLINE void store_first(T* to, int count) const {
        if (count >= width) [[likely]] {
            store(to);
        } else {
            select({hn::FirstN(Tag{}, count)}, *this, load(to)).store(to);
        }
    }

    [[nodiscard]] FLOWGPU_INLINE T sum() const { return hn::GetLane(hn::SumOfLanes(Tag{}, raw)); }

#define FLOWGPU_BINARY(Result, name, operation) \
    FLOWGPU_INLINE friend Result name(Vector a, Vector b) { return {hn::operation(a.raw, b.raw)}; }
    FLOWGPU_BINARY(Vector, operator+, Add)
    FLOWGPU_BINARY(Vector, operator-, Sub)
    FLOWGPU_BINARY(Vector, operator*, Mul)
    FLOWGPU_BINARY(Vector, operator/, Div)
    FLOWGPU_BINARY(Condition, operator<, Lt)
    FLOWGPU_BINARY(Condition, operator>, Gt)
    FLOWGPU_BINARY(Condition, operator<=, Le)
    FLOWGPU_BINARY(Condition, operator>=, Ge)
    FLOWGPU_BINARY(Condition, operator==, Eq)
#undef FLOWGPU_BINARY

    FLOWGPU_INLINE friend Vector operator-(Vector x) { return {hn::Neg(x.raw)}; }
    FLOWGPU_INLINE friend Vector abs(Vector x) { return {hn::Abs(x.raw)}; }
    FLOWGPU_INLINE friend Vector floor(Vector x) { return {hn::Floor(x.raw)}; }
    FLOWGPU_INLINE friend Vector sqrt(Vector x) { return {hn::Sqrt(x.raw)}; }
    FLOWGPU_INLINE friend Condition is_nan(Vector x) { return {hn::IsNaN(x.raw)}; }

    FLOWGPU_INLINE friend Vector select(Condition condition, Vector yes, Vector no) {
        return {hn::IfThenElse(condition.raw, yes.raw, no.raw)};
    }

    FLOWGPU_INLINE friend Vector fma(Vector a, Vector b, Vector c) {
        return {hn::MulAdd(a.raw, b.raw, c.raw)};
    }

    // Given a NaN, x86 returns the second operand of max and min. Elsewhere a comparison is needed.
    FLOWGPU_INLINE friend Vector at_least(Vector x, Vector low) {
        if constexpr (HWY_TARGET > HWY_SSSE3) return select(x < low, low, x);
        return {hn::Max(low.raw, x.raw)};
    }

    FLOWGPU_INLINE friend Vector at_most(Vector x, Vector high) {
        if constexpr (HWY_TARGET > HWY_SSSE3) return select(x > high, high, x);
        return {hn::Min(high.raw, x.raw)};
    }
};

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
