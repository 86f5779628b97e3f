#pragma once

#include "src/flows/model.hpp"
#include "src/train/source.hpp"

namespace flowgpu::train {

/// Checked rows on the host, in the flow's precision. Each is x, the context, and then the row's
/// weight over minus the mean weight, which is the cotangent of its log_prob in a sum of losses.
struct Table {
    Tensor rows;
    std::vector<std::int64_t> numbers;  ///< of each row in the caller's data, from 1
    const char* which = "";             ///< what the caller calls that data

    [[nodiscard]] std::int64_t size() const { return std::ssize(numbers); }
    /// The last column.
    [[nodiscard]] Tensor weights() const;
};

struct Dataset {
    Table training, validation;
    std::int64_t dropped = 0;  ///< rows with a missing cell

    /// Holds out the validation rows, unless the options bring their own.
    Dataset(const Flow& flow, const Source& source, const TrainOptions& options);

    /// Tells data sets apart.
    [[nodiscard]] std::uint64_t fingerprint() const;
};

/// Fills a float64 tensor with 0, 1, ... in an order that depends only on the other arguments.
void shuffle(const Tensor& order, kernels::Purpose purpose, std::uint64_t seed, std::int64_t round);

}  // namespace flowgpu::train
