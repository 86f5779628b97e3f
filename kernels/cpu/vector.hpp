#pragma once

// The CPU's lane type: Highway vectors of rows, with the vocabulary of math/lane.hpp.

#include <hwy/highway.h>

#include "kernels/math/lane.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

namespace hn = hwy::HWY_NAMESPACE;

template <Real T, int... Part>
struct Mask {
    hn::Mask<hn::ScalableTag<T>> raw[sizeof...(Part)];

    FLOWGPU_INLINE friend Mask operator&&(Mask a, Mask b) {
        return {hn::And(a.raw[Part], b.raw[Part])...};
    }
    FLOWGPU_INLINE friend Mask operator||(Mask a, Mask b) {
        return {hn::Or(a.raw[Part], b.raw[Part])...};
    }
    FLOWGPU_INLINE friend Mask operator!(Mask a) { return {hn::Not(a.raw[Part])...}; }
    FLOWGPU_INLINE friend bool any(Mask a) {
        return !(hn::AllFalse(hn::ScalableTag<T>{}, a.raw[Part]) && ...);
    }
};

/// One register for each Part, which counts from 0. Several keep the units busy through a long
/// chain of dependent instructions, which a core cannot look far enough ahead to overlap by itself.
template <Real T, int... Part>
struct Registers {
    using Scalar = T;
    using Tag = hn::ScalableTag<T>;
    using Condition = Mask<T, Part...>;
    static constexpr int lanes = static_cast<int>(hn::MaxLanes(Tag{}));
    static constexpr int width = lanes * sizeof...(Part);

    hn::Vec<Tag> raw[sizeof...(Part)];

    Registers() = default;
    FLOWGPU_INLINE Registers(decltype(static_cast<void>(Part), hn::Vec<Tag>{})... parts)
        : raw{parts...} {}
    template <class Number>
        requires std::is_arithmetic_v<Number>
    FLOWGPU_INLINE explicit Registers(Number value)
        : raw{(static_cast<void>(Part), hn::Set(Tag{}, static_cast<T>(value)))...} {}

    FLOWGPU_INLINE static Registers load(const T* from) {
        return {hn::LoadU(Tag{}, from + Part * lanes)...};
    }

    FLOWGPU_INLINE void store(T* to) const {
        (hn::StoreU(raw[Part], Tag{}, to + Part * lanes), ...);
    }

    /// Changes only the first `count` numbers, but rewrites a whole register: masked stores are
    /// slow on AMD cores.
    FLOWGPU_INLINE void store_first(T* to, int count) const {
        if (count >= width) [[likely]]
            return store(to);
        const auto part = [](hn::Vec<Tag> value, T* place, int left) {
            if (left <= 0) return;
            if (left < lanes)
                value = hn::IfThenElse(hn::FirstN(Tag{}, left), value, hn::LoadU(Tag{}, place));
            hn::StoreU(value, Tag{}, place);
        };
        (part(raw[Part], to + Part * lanes, count - Part * lanes), ...);
    }

    [[nodiscard]] FLOWGPU_INLINE T sum() const {
        return (hn::GetLane(hn::SumOfLanes(Tag{}, raw[Part])) + ...);
    }

    /// `function(tag, register)` of each register.
    template <class Function>
    [[nodiscard]] FLOWGPU_INLINE Registers map(Function function) const {
        return {function(Tag{}, raw[Part])...};
    }

#define FLOWGPU_BINARY(Result, name, operation)                   \
    FLOWGPU_INLINE friend Result name(Registers a, Registers b) { \
        return {hn::operation(a.raw[Part], b.raw[Part])...};      \
    }
    FLOWGPU_BINARY(Registers, operator+, Add)
    FLOWGPU_BINARY(Registers, operator-, Sub)
    FLOWGPU_BINARY(Registers, operator*, Mul)
    FLOWGPU_BINARY(Registers, operator/, Div)
    FLOWGPU_BINARY(Condition, operator<, Lt)
    FLOWGPU_BINARY(Condition, operator>, Gt)
    FLOWGPU_BINARY(Condition, operator<=, Le)
    FLOWGPU_BINARY(Condition, operator>=, Ge)
    FLOWGPU_BINARY(Condition, operator==, Eq)
#undef FLOWGPU_BINARY

    FLOWGPU_INLINE friend Registers operator-(Registers x) { return {hn::Neg(x.raw[Part])...}; }
    FLOWGPU_INLINE friend Registers abs(Registers x) { return {hn::Abs(x.raw[Part])...}; }
    FLOWGPU_INLINE friend Registers floor(Registers x) { return {hn::Floor(x.raw[Part])...}; }
    FLOWGPU_INLINE friend Registers sqrt(Registers x) { return {hn::Sqrt(x.raw[Part])...}; }
    FLOWGPU_INLINE friend Condition is_nan(Registers x) { return {hn::IsNaN(x.raw[Part])...}; }

    FLOWGPU_INLINE friend Registers select(Condition condition, Registers yes, Registers no) {
        return {hn::IfThenElse(condition.raw[Part], yes.raw[Part], no.raw[Part])...};
    }

    FLOWGPU_INLINE friend Registers fma(Registers a, Registers b, Registers c) {
        return {hn::MulAdd(a.raw[Part], b.raw[Part], c.raw[Part])...};
    }

    // Given a NaN, x86 returns the second operand of max and min. Elsewhere a comparison is needed.
    FLOWGPU_INLINE friend Registers at_least(Registers x, Registers low) {
        if constexpr (HWY_TARGET > HWY_SSSE3) return select(x < low, low, x);
        return {hn::Max(low.raw[Part], x.raw[Part])...};
    }

    FLOWGPU_INLINE friend Registers at_most(Registers x, Registers high) {
        if constexpr (HWY_TARGET > HWY_SSSE3) return select(x > high, high, x);
        return {hn::Min(high.raw[Part], x.raw[Part])...};
    }
};

template <Real T>
using Vector = Registers<T, 0>;

inline constexpr int vector_registers = HWY_TARGET <= HWY_AVX3 || !HWY_ARCH_X86 ? 32 : 16;

/// With only 16 registers, the spills would cost a spline more than the overlap gains.
template <Real T>
using Interleaved = std::conditional_t<vector_registers == 32, Registers<T, 0, 1, 2, 3>, Vector<T>>;

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
