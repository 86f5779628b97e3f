#pragma once

// A lane holds one row's value. On CUDA it is a float or a double, and the functions below are its
// vocabulary. On the CPU it is a vector of rows (cpu/vector.hpp) that offers the same names.
// Code on lanes has no branches on values: it computes both sides and calls `select`.

#include <cmath>
#include <concepts>
#include <limits>
#include <numbers>

#include "flowgpu/dtype.hpp"
#include "kernels/portability.hpp"

// A GPU has single instructions for some float32 functions, a rounding or two less exact than the
// library's. The lane functions that state a range use them.
#if defined(__CUDA_ARCH__) || defined(FLOWGPU_EMULATED)
#include "kernels/cuda/ptx.cuh"
#define FLOWGPU_SHORTCUT(Number, result) \
    if constexpr (std::same_as<Number, float>) return result
#else
#define FLOWGPU_SHORTCUT(Number, result)
#endif

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
inline constexpr double pi = std::numbers::pi;
inline constexpr double ln2 = std::numbers::ln2;
inline constexpr double half_log_two_pi = 0.91893853320467274178;

using std::abs;
using std::acos;
using std::asin;
using std::cos;
using std::exp;
using std::expm1;
using std::floor;
using std::fma;
using std::log;
using std::log1p;
using std::pow;
using std::sin;
using std::sqrt;
using std::tanh;

template <Real T>
FLOWGPU_INLINE T select(bool condition, T yes, T no) {
    return condition ? yes : no;
}

/// Limits `x` from below. NaN stays NaN.
template <Real T>
FLOWGPU_INLINE T at_least(T x, T low) {
    return x < low ? low : x;
}

/// Limits `x` from above. NaN stays NaN.
template <Real T>
FLOWGPU_INLINE T at_most(T x, T high) {
    return x > high ? high : x;
}

template <Real T>
FLOWGPU_INLINE bool is_nan(T x) {
    return std::isnan(x);
}

/// Whether the condition holds in any row of the lane. It may end a loop, but not change a result.
FLOWGPU_INLINE bool any(bool condition) { return condition; }

/// 2^x for |x| < 126, to 2 roundings.
template <Real T>
FLOWGPU_INLINE T exp2_bounded(T x) {
    FLOWGPU_SHORTCUT(T, ptx::exp2(x));
    return std::exp2(x);
}

/// log x for a positive, finite and normal x, or NaN.
template <Real T>
FLOWGPU_INLINE T log_positive(T x) {
    return std::log(x);
}

// CUDA's plain sine keeps a table in local memory for huge arguments; these two do not.
template <Real T>
FLOWGPU_INLINE T sin_pi(T x) {
#ifdef __CUDA_ARCH__
    return ::sinpi(x);
#else
    return static_cast<T>(std::sin(pi * x));
#endif
}

template <Real T>
FLOWGPU_INLINE T cos_pi(T x) {
#ifdef __CUDA_ARCH__
    return ::cospi(x);
#else
    return static_cast<T>(std::cos(pi * x));
#endif
}

template <class V>
concept Lane = std::constructible_from<V, double> && requires(V a) {
    { a + a * a / a - (-a) } -> std::convertible_to<V>;
    { select(a < a && !(a == a), fma(a, a, a), exp(log(a))) } -> std::convertible_to<V>;
};

template <class V>
struct ScalarOf {
    using Type = typename V::Scalar;
};
template <Real T>
struct ScalarOf<T> {
    using Type = T;
};

template <class V>
inline constexpr bool is_single = std::same_as<typename ScalarOf<V>::Type, float>;

template <class V>
inline constexpr double rounding = std::numeric_limits<typename ScalarOf<V>::Type>::epsilon();

template <Lane V>
FLOWGPU_INLINE V clamp(V x, V low, V high) {
    return at_most(at_least(x, low), high);
}

template <Lane V>
FLOWGPU_INLINE V square(V x) {
    return x * x;
}

/// `at_least` for a limit that is NaN only if x is.
template <Lane V>
FLOWGPU_INLINE V larger(V x, V low) {
    FLOWGPU_SHORTCUT(V, ptx::maximum(x, low));
    return at_least(x, low);
}

/// a / b for 2^-126 < |b| < 2^126, to 2 roundings. With a larger b it may be 0.
template <Lane V>
FLOWGPU_INLINE V quotient(V a, V b) {
    FLOWGPU_SHORTCUT(V, a * ptx::reciprocal(b));
    return a / b;
}

template <Lane V>
FLOWGPU_INLINE V reciprocal(V x) {
    return quotient(V(1), x);
}

/// a / b for a b that is an option, so that a specialised kernel knows its inverse.
template <Lane V>
FLOWGPU_INLINE V divide_by_setting(V a, double b) {
    FLOWGPU_SHORTCUT(V, a * (V(1) / V(b)));
    return a / V(b);
}

/// The square root, to 2 roundings. Below 2^-126 it may be 0.
template <Lane V>
FLOWGPU_INLINE V sqrt_normal(V x) {
    FLOWGPU_SHORTCUT(V, ptx::square_root(x));
    return sqrt(x);
}

/// `log_positive` for a term of a sum: near x = 1, only the absolute error is small.
template <Lane V>
FLOWGPU_INLINE V log_summand(V x) {
    FLOWGPU_SHORTCUT(V, ptx::log2(x) * V(ln2));
    return log_positive(x);
}

/// a + b, except that -inf wins over NaN. A point that has left the support has density 0,
/// whatever the later layers make of it.
template <Lane V>
FLOWGPU_INLINE V add_log_densities(V a, V b) {
    return select(a == V(-infinity) || b == V(-infinity), V(-infinity), a + b);
}

/// c0 + c1 x + c2 x^2 + ..., by Horner's rule.
template <Lane V, class... Rest>
FLOWGPU_INLINE V polynomial(V x, double c0, Rest... rest) {
    if constexpr (sizeof...(rest) == 0) {
        return V(c0);
    } else {
        return fma(polynomial(x, rest...), x, V(c0));
    }
}

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
