#pragma once

#include <functional>

#include "kernels/fused/program.hpp"

namespace flowgpu::compiler {

using kernels::Source;
using kernels::zero_source;

/// A matrix and a bias, described by where each number comes from. A masked weight is zero_source.
struct Matrix {
    int outputs = 0;
    int inputs = 0;
    std::function<Source(int output, int input)> weight;
    std::function<Source(int output)> bias;  ///< empty for none
    bool trainable = true;

    /// Without a bias.
    [[nodiscard]] Matrix transposed() const {
        return {inputs,
                outputs,
                [original = weight](int row, int column) { return original(column, row); },
                {},
                trainable};
    }
};

}  // namespace flowgpu::compiler
