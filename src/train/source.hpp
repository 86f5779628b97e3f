#pragma once

#include "flowgpu/train.hpp"

namespace flowgpu::train {

/// The caller's data on the host, checked, and still in its own precision.
struct Source {
    Tensor x, context;  ///< contiguous, with a row each for every row; the context may be undefined
    /// Of every row, scaled by a power of two so that the largest is near 1. Empty if all are
    /// equal.
    std::vector<double> weights;
    std::vector<std::int64_t> rows;  ///< those that have a weight and no missing cell
    std::int64_t dropped = 0;        ///< for a missing cell
    const char* which;               ///< "training" or "validation"

    /// Throws ShapeError, or ArgumentError with the row and column of a number that is not finite.
    Source(const Flow& flow, const Data& data, const char* name, bool drop_missing);

    [[nodiscard]] double weight(std::int64_t row) const {
        return weights.empty() ? 1 : weights[row];
    }
    /// At most `most` of the rows, evenly spaced.
    [[nodiscard]] std::vector<std::int64_t> spaced_rows(std::int64_t most) const;
    /// Throws ArgumentError unless the weights of these rows have a positive sum.
    void require_weight(const std::vector<std::int64_t>& some) const;
};

}  // namespace flowgpu::train
