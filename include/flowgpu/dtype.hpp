#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>

#pragma GCC visibility push(default)
namespace flowgpu {

enum class DType : std::uint8_t { float32, float64 };

template <class T>
concept Real = std::same_as<T, float> || std::same_as<T, double>;

template <Real T>
inline constexpr DType dtype_of = std::same_as<T, float> ? DType::float32 : DType::float64;

constexpr std::size_t size_of(DType dtype) { return dtype == DType::float32 ? 4 : 8; }

constexpr const char* name_of(DType dtype) {
    return dtype == DType::float32 ? "float32" : "float64";
}

/// Calls `function.template operator()<T>()` with the C++ type of `dtype`.
template <class Function>
decltype(auto) with_type(DType dtype, Function&& function) {
    if (dtype == DType::float32) return function.template operator()<float>();
    return function.template operator()<double>();
}

}  // namespace flowgpu
#pragma GCC visibility pop
