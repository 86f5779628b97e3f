#pragma once

#include <compare>
#include <cstdint>

namespace flowgpu::kernels {

/// Names a bijection, and holds the options that are the same for every row.
struct Settings {
    std::int32_t kind;         ///< position in math/bijections.hpp
    std::int32_t size;         ///< bins
    double bound;              ///< half the width of the interval that the bijection bends
    double inverse_log_slope;  ///< 1 / |log slope|, for the least slope allowed

    auto operator<=>(const Settings&) const = default;
};

enum class Activation : std::uint8_t { none, relu, leaky_relu, elu, gelu, silu, softplus, tanh };

}  // namespace flowgpu::kernels
