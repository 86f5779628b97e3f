#pragma once

#include <cstddef>
#include <cstdint>

#include "flowgpu/dtype.hpp"

namespace flowgpu::io {

/// How a binary file stores one number.
struct ElementType {
    enum class Kind : std::uint8_t { real, brain_real, signed_integer, unsigned_integer };

    Kind kind = Kind::real;
    int bytes = 4;
    bool big_endian = false;
};

/// Converts `count` stored numbers, and writes them `stride` apart.
template <Real T>
void decode(ElementType type, const std::byte* stored, std::int64_t count, T* out,
            std::int64_t stride = 1);

}  // namespace flowgpu::io
