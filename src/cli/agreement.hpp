#pragma once

#include <map>
#include <string>

#include "flowgpu/flowgpu.hpp"
#include "src/compiler/verdict.hpp"

namespace flowgpu::cli {

/// On a GPU each method takes seconds to compile, so each gets a thread.
void prepare_side_by_side(const Flow& flow, const std::vector<Method>& methods);

/// Seeded inputs that the flow gives a density to: its own draws, under normal contexts.
struct Inputs {
    Tensor x, context;

    Inputs(const Flow& flow, std::int64_t rows, std::uint64_t seed);
};

/// The rows that results are computed from: x, and its image z.
struct Points {
    Tensor x, z, context;
};

/// What a flow gives on its own draws.
struct Measurement {
    Points points;
    std::map<std::string, compiler::Table> results;  ///< by quantity

    Measurement(const Flow& flow, std::int64_t rows);
};

/// How far one of a flow's results is from the same in float64 on the CPU, in the row that fares
/// worst by the rule of compiler/verdict.hpp.
struct Agreement {
    const char* quantity;
    double error;
    double tolerance;

    [[nodiscard]] bool holds() const { return error <= tolerance; }
};

/// `tf32` says whether the flow's products round their operands to 10 bits.
std::vector<Agreement> compare_with_float64(const Flow& flow, const Measurement& measurement,
                                            bool tf32);

}  // namespace flowgpu::cli
