#pragma once

#include <cstdint>

#include "kernels/cpu/vector.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

/// Registers of 64-bit words, for Philox. GCC would not find the 32-bit multiplication by itself.
template <int... Part>
struct WordRegisters {
    using Tag = hn::ScalableTag<std::uint64_t>;
    static constexpr int lanes = static_cast<int>(hn::MaxLanes(Tag{}));
    static constexpr int width = lanes * sizeof...(Part);

    hn::Vec<Tag> raw[sizeof...(Part)];

    FLOWGPU_INLINE WordRegisters(decltype(static_cast<void>(Part), hn::Vec<Tag>{})... parts)
        : raw{parts...} {}
    FLOWGPU_INLINE explicit WordRegisters(std::uint64_t word)
        : raw{(static_cast<void>(Part), hn::Set(Tag{}, word))...} {}

    FLOWGPU_INLINE static WordRegisters counting_from(std::uint64_t first) {
        return {hn::Add(hn::Set(Tag{}, first), hn::Iota(Tag{}, Part * lanes))...};
    }

    FLOWGPU_INLINE void store(std::uint64_t* to) const {
        (hn::StoreU(raw[Part], Tag{}, to + Part * lanes), ...);
    }

    FLOWGPU_INLINE friend WordRegisters operator^(WordRegisters a, WordRegisters b) {
        return {hn::Xor(a.raw[Part], b.raw[Part])...};
    }

    FLOWGPU_INLINE friend WordRegisters high_half(WordRegisters word) {
        return {hn::ShiftRight<32>(word.raw[Part])...};
    }

    FLOWGPU_INLINE friend WordRegisters times_low_half(WordRegisters word, std::uint32_t factor) {
        const hn::ScalableTag<std::uint32_t> halves;
        return {hn::MulEven(hn::BitCast(halves, word.raw[Part]), hn::Set(halves, factor))...};
    }
};

using Words =
    std::conditional_t<vector_registers == 32, WordRegisters<0, 1, 2, 3>, WordRegisters<0, 1>>;

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
