#pragma once

#include <cstdint>

#include "kernels/math/lane.hpp"
#include "kernels/math/settings.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

struct RandomBits {
    std::uint32_t a, b, c, d;
};

/// Philox4x32-10 of Salmon et al. (2011): 128 random bits from a counter and a key.
FLOWGPU_INLINE RandomBits philox(RandomBits counter, std::uint64_t key) {
    // The words stay 64 bits wide, with anything in their high halves, so that vectors of them need
    // no shuffles between the rounds.
    constexpr std::uint64_t low = 0xFFFFFFFFU;
    std::uint64_t a = counter.a, b = counter.b, c = counter.c, d = counter.d;
    std::uint64_t key_high = key >> 32U;
    FLOWGPU_UNROLL
    for (int round = 0; round < 10; ++round) {
        const std::uint64_t first = 0xD2511F53U * (a & low);
        const std::uint64_t second = 0xCD9E8D57U * (c & low);
        a = (second >> 32U) ^ b ^ key;
        b = second;
        c = (first >> 32U) ^ d ^ key_high;
        d = first;
        key += 0x9E3779B9U;
        key_high += 0xBB67AE85U;
    }
    return {static_cast<std::uint32_t>(a), static_cast<std::uint32_t>(b),
            static_cast<std::uint32_t>(c), static_cast<std::uint32_t>(d)};
}

/// The bits that belong to one draw of one row.
FLOWGPU_INLINE RandomBits random_bits(std::uint64_t seed, Purpose purpose, std::int64_t row,
                                      std::uint32_t draw) {
    const auto index = static_cast<std::uint64_t>(row);
    return philox({static_cast<std::uint32_t>(index), static_cast<std::uint32_t>(index >> 32U),
                   draw, static_cast<std::uint32_t>(purpose)},
                  seed);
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
