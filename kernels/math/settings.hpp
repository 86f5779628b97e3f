#pragma once

#include <cstdint>

namespace flowgpu::kernels {

/// Names a bijection, and holds the options that are the same for every row.
struct Settings {
    std::int32_t kind;         ///< position in math/bijections.hpp
    std::int32_t size;         ///< bins, components, or coefficients
    std::int32_t count;        ///< a second size, where a bijection needs one
    bool flag;                 ///< a bijection's own option
    double bound;              ///< half the width of the interval that the bijection bends
    double inverse_log_slope;  ///< 1 / |log slope|, for the least slope allowed
};

/// What random numbers are for. Each purpose has its own sequence under one seed.
enum class Purpose : std::uint8_t {
    sample,
    initial_weights,
    split,
    shuffle,
    probe,
    tensor,
    path_noise,
    path_time
};

enum class Noise : std::uint8_t { uniform, normal, sign };

enum class Activation : std::uint8_t {
    none,
    relu,
    leaky_relu,
    elu,
    gelu,
    silu,
    softplus,
    tanh,
    // Not for hidden layers:
    sine,
    cosine,
    inverse_root,
    bounded_exp
};

}  // namespace flowgpu::kernels
