#pragma once

#include <cstdint>

/// What inputs are held to, before anything large is allocated. docs/limits.md lists them.
namespace flowgpu::limits {

inline constexpr int features = 8192;
inline constexpr int context = 65536;
inline constexpr int width = 65536;
inline constexpr int hidden_layers = 64;
inline constexpr int layers = 1024;
inline constexpr std::int64_t parameters = std::int64_t{1} << 28U;
inline constexpr int nesting = 32;
inline constexpr std::int64_t json_bytes = std::int64_t{16} << 20U;
inline constexpr std::int64_t npy_header_bytes = std::int64_t{1} << 16U;
inline constexpr std::int64_t line_bytes = std::int64_t{16} << 20U;

}  // namespace flowgpu::limits
