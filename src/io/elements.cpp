#include "src/io/elements.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace flowgpu::io {
namespace {

static_assert(std::endian::native == std::endian::little,
              "files are written as memory is laid out");

struct Half {
    std::uint16_t bits;

    explicit operator double() const {
        const int exponent = (bits >> 10U) & 31;
        const int fraction = bits & 1023;
        double size =
            exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
        if (exponent == 31)
            size = fraction == 0 ? std::numeric_limits<double>::infinity()
                                 : std::numeric_limits<double>::quiet_NaN();
        return bits >= 0x8000U ? -size : size;
    }
};

struct BrainHalf {
    std::uint16_t bits;

    explicit operator double() const {
        return std::bit_cast<float>(static_cast<std::uint32_t>(bits) << 16U);
    }
};

}  // namespace

template <Real T>
void decode(ElementType type, const std::byte* stored, std::int64_t count, T* out,
            std::int64_t stride) {
    const auto as = [&]<class Stored>(Stored) {
        for (std::int64_t i = 0; i < count; ++i) {
            std::array<std::byte, sizeof(Stored)> bytes{};
            std::memcpy(bytes.data(), stored + i * sizeof(Stored), sizeof(Stored));
            if (type.big_endian) std::ranges::reverse(bytes);
            out[i * stride] = static_cast<T>(static_cast<double>(std::bit_cast<Stored>(bytes)));
        }
    };
    const auto by_size = [&](auto one, auto two, auto four, auto eight) {
        if (type.bytes == 1) return as(one);
        if (type.bytes == 2) return as(two);
        return type.bytes == 4 ? as(four) : as(eight);
    };
    switch (type.kind) {
        case ElementType::Kind::real: return by_size(std::uint8_t{}, Half{}, float{}, double{});
        case ElementType::Kind::brain_real: return as(BrainHalf{});
        case ElementType::Kind::signed_integer:
            return by_size(std::int8_t{}, std::int16_t{}, std::int32_t{}, std::int64_t{});
        case ElementType::Kind::unsigned_integer:
            return by_size(std::uint8_t{}, std::uint16_t{}, std::uint32_t{}, std::uint64_t{});
    }
}

template void decode(ElementType, const std::byte*, std::int64_t, float*, std::int64_t);
template void decode(ElementType, const std::byte*, std::int64_t, double*, std::int64_t);

}  // namespace flowgpu::io
