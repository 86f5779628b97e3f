#pragma once

#include "flowgpu/flowgpu.hpp"

namespace flowgpu::cli {

/// Seeded inputs that the flow gives a density to: its own draws, under normal contexts.
struct Inputs {
    Tensor x, context;

    Inputs(const Flow& flow, std::int64_t rows, std::uint64_t seed);
};

/// How far one of a flow's results is from the same in float64 on the CPU.
struct Agreement {
    const char* quantity;
    double error;
    double tolerance;

    [[nodiscard]] bool holds() const { return error <= tolerance; }
};

std::vector<Agreement> compare_with_float64(const Flow& flow, std::int64_t rows, bool tf32);

}  // namespace flowgpu::cli
