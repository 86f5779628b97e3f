#pragma once

// The standard library, as far as generated kernels use it. NVRTC comes without one, and the
// toolkit's headers may not be installed where a flow runs.

#ifndef __CUDACC_RTC__
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numbers>
#elif !defined(FLOWGPU_OWN_STANDARD_LIBRARY)
#define FLOWGPU_OWN_STANDARD_LIBRARY

namespace std {

using uint8_t = unsigned char;
using int32_t = int;
using uint32_t = unsigned;
using int64_t = long;
using uint64_t = unsigned long;
using uintptr_t = unsigned long;
using ::size_t;

template <class A, class B>
inline constexpr bool is_same_v = false;
template <class A>
inline constexpr bool is_same_v<A, A> = true;

template <class A, class B>
concept same_as = is_same_v<A, B>;
template <class From, class To>
concept convertible_to = requires(From from) { static_cast<To>(from); };
template <class To, class From>
concept constructible_from = convertible_to<From, To>;

template <class T>
struct numeric_limits {
    static constexpr T infinity() { return __builtin_bit_cast(float, 0x7F800000U); }
    static constexpr T quiet_NaN() { return __builtin_bit_cast(float, 0x7FC00000U); }
    static constexpr T epsilon() { return sizeof(T) == 4 ? 0x1p-23 : 0x1p-52; }
};

namespace numbers {
inline constexpr double pi = 3.14159265358979323846;
inline constexpr double ln2 = 0.69314718055994530942;
inline constexpr double sqrt2 = 1.41421356237309504880;
inline constexpr double inv_sqrtpi = 0.56418958354775628695;
}  // namespace numbers

using ::abs, ::acos, ::asin, ::cos, ::exp, ::exp2, ::expm1, ::floor, ::fma, ::isnan, ::log, ::log1p,
    ::pow, ::sin, ::sqrt, ::tanh;

}  // namespace std

#endif
