#pragma once

// Stand-ins for a GPU's special function unit. Its bits are not documented, so these err by about
// as much as PTX allows it to, and like it they are exact where the result is a power of two.

#include <bit>
#include <cmath>
#include <cstdint>

namespace emulator {

inline double flushed(double x) { return std::abs(x) < 0x1p-126 ? std::copysign(0.0, x) : x; }

/// The result, moved by up to `units` in the last place, by an amount that depends on the argument.
inline float disturbed(double result, float argument, double units) {
    int exponent = 0;
    const double fraction = std::frexp(result, &exponent);
    if (std::isfinite(result) && result != 0 && std::abs(fraction) != 0.5) {
        const auto noise =
            static_cast<std::int32_t>(std::bit_cast<std::uint32_t>(argument) * 0x9E3779B1U);
        result += std::ldexp(units * noise, exponent - 24 - 31);
    }
    return static_cast<float>(flushed(result));
}

// Rounding adds half a unit to each.
inline float reciprocal(float x) { return disturbed(1 / flushed(x), x, 0.5); }
inline float square_root(float x) { return disturbed(std::sqrt(flushed(x)), x, 0.5); }
inline float exp2(float x) { return disturbed(std::exp2(flushed(x)), x, 1.5); }
inline float log2(float x) {
    const double exact = std::log2(flushed(x));
    return std::abs(exact) < 1 ? static_cast<float>(std::round(exact * 0x1p22) * 0x1p-22)
                               : disturbed(exact, x, 1.5);
}

}  // namespace emulator
