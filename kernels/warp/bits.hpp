#pragma once

// The short formats that tensor cores read, on the host and on the device.

#include <cstdint>

#include "kernels/math/lane.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

FLOWGPU_INLINE std::uint32_t bits_of(float x) { return __builtin_bit_cast(std::uint32_t, x); }
FLOWGPU_INLINE float float_of(std::uint32_t bits) { return __builtin_bit_cast(float, bits); }

inline constexpr std::uint32_t exponent_bits = 0x7F800000U;
inline constexpr std::uint32_t exponent_step = 1U << 23U;

FLOWGPU_INLINE float truncated_to_tf32(float x) { return float_of(bits_of(x) & 0xFFFFE000U); }

FLOWGPU_INLINE float rounded_to_tf32(float x) {
    return is_nan(x) ? x : truncated_to_tf32(float_of(bits_of(x) + 0x1000U));
}

/// The bits of the nearest IEEE half.
FLOWGPU_INLINE std::uint32_t half_of(float x) {
    const std::uint32_t sign = bits_of(x) >> 16U & 0x8000U;
    const float size = abs(x);
    if (!(size < 65520)) return sign | (is_nan(x) ? 0x7FFFU : 0x7C00U);
    // Adding this rounds to a half's spacing, and leaves the count of spaces in the low bits.
    const std::uint32_t binade = bits_of(at_least(size, 0x1p-14F)) & exponent_bits;
    const float shifter = float_of(binade + 13 * exponent_step);
    return sign |
           (((binade / exponent_step - 113) << 10U) + bits_of(size + shifter) - bits_of(shifter));
}

/// The value of the half in the low 16 bits.
FLOWGPU_INLINE float value_of_half(std::uint32_t half) {
    const std::uint32_t moved = (half & 0x8000U) << 16U | (half & 0x7FFFU) << 13U;
    return (half & 0x7C00U) == 0x7C00U ? float_of(moved | exponent_bits)
                                       : float_of(moved) * 0x1p112F;
}

/// Powers of two that bring numbers into the range of a half. The `largest` lands in [2^14, 2^15).
class HalfRange {
public:
    FLOWGPU_INLINE explicit HalfRange(float largest)
        : binade_(bits_of(::fmaxf(largest, 0x1p-98F)) & exponent_bits) {}

    [[nodiscard]] FLOWGPU_INLINE float scale() const {
        return float_of(268 * exponent_step - binade_);
    }
    /// These two together undo the scales of both factors of a product. Neither overflows alone.
    [[nodiscard]] FLOWGPU_INLINE float undo_for_rows() const {
        return float_of(binade_ - 28 * exponent_step);
    }
    [[nodiscard]] FLOWGPU_INLINE float undo_for_weights() const { return float_of(binade_); }

private:
    std::uint32_t binade_;
};

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
