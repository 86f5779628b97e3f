#pragma once

#include <cstdint>

#include "kernels/math/lane.hpp"
#include "kernels/math/settings.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

template <class Word>
struct FourWords {
    Word a, b, c, d;
};
using RandomBits = FourWords<std::uint32_t>;

FLOWGPU_INLINE std::uint64_t times_low_half(std::uint64_t word, std::uint32_t factor) {
    return (word & 0xFFFFFFFFU) * factor;
}

FLOWGPU_INLINE std::uint64_t high_half(std::uint64_t word) { return word >> 32U; }

/// Philox4x32-10 of Salmon et al. (2011): 128 random bits from a counter and a key. A Word is 64
/// bits or a vector of such. Only the low halves count, so vectors need no shuffles between rounds.
template <class Word>
FLOWGPU_INLINE FourWords<Word> philox(FourWords<Word> w, std::uint64_t key) {
    std::uint64_t key_high = key >> 32U;
    FLOWGPU_UNROLL
    for (int round = 0; round < 10; ++round) {
        const Word first = times_low_half(w.a, 0xD2511F53U);
        const Word second = times_low_half(w.c, 0xCD9E8D57U);
        w = {high_half(second) ^ w.b ^ Word(key), second, high_half(first) ^ w.d ^ Word(key_high),
             first};
        key += 0x9E3779B9U;
        key_high += 0xBB67AE85U;
    }
    return w;
}

template <class Word>
FLOWGPU_INLINE FourWords<Word> random_words(std::uint64_t seed, Purpose purpose, Word row,
                                            std::uint32_t draw) {
    return philox<Word>(
        {row, high_half(row), Word(draw), Word(static_cast<std::uint32_t>(purpose))}, seed);
}

FLOWGPU_INLINE RandomBits low_halves(FourWords<std::uint64_t> w) {
    return {static_cast<std::uint32_t>(w.a), static_cast<std::uint32_t>(w.b),
            static_cast<std::uint32_t>(w.c), static_cast<std::uint32_t>(w.d)};
}

/// The bits that belong to one draw of one row.
FLOWGPU_INLINE RandomBits random_bits(std::uint64_t seed, Purpose purpose, std::int64_t row,
                                      std::uint32_t draw) {
    return low_halves(random_words(seed, purpose, static_cast<std::uint64_t>(row), draw));
}

/// A number in (0, 1) from 62 of the bits. Both precisions get the same number, up to rounding,
/// and small numbers keep their resolution, so that normal tails reach past 9 deviations.
template <Real T>
FLOWGPU_INLINE T unit_interval(std::uint32_t high, std::uint32_t low) {
    constexpr T below_one = is_single<T> ? T(1 - 0x1p-24) : T(1 - 0x1p-53);
    const T fine = static_cast<T>(static_cast<std::int32_t>(low >> 1U) | 1) * T(0x1p-31);
    const T value = (static_cast<T>(static_cast<std::int32_t>(high >> 1U)) + fine) * T(0x1p-31);
    return at_most(value, below_one);
}

/// Box and Muller's two standard normal numbers, from two uniform ones, in place.
template <Lane V>
FLOWGPU_INLINE void make_normal(V& first, V& second) {
    const V radius = sqrt(V(-2) * log_positive(first));
    const V half_turns = fma(second, V(2), V(-1));
    first = radius * cos_pi(half_turns);
    second = radius * sin_pi(half_turns);
}

template <Real T>
FLOWGPU_INLINE T random_number(Noise kind, RandomBits bits) {
    if (kind == Noise::sign) return (bits.a & 1U) == 0 ? T(1) : T(-1);
    T first = unit_interval<T>(bits.a, bits.b);
    T second = unit_interval<T>(bits.c, bits.d);
    if (kind == Noise::normal) make_normal(first, second);
    return first;
}

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
