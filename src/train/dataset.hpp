#pragma once

#include "flowgpu/train.hpp"
#include "src/flows/model.hpp"

namespace flowgpu::train {

/// Checked rows on the host, in the flow's precision. Each is x, the context, and then the row's
/// weight over minus the mean weight, which is the cotangent of its log_prob in a sum of losses.
struct Table {
    Tensor rows;
    std::vector<std::int64_t> numbers;  ///< of each row in the caller's data, from 1

    [[nodiscard]] std::int64_t size() const { return std::ssize(numbers); }
};

struct Dataset {
    Table training, validation;
    flows::Scaling x, context;  ///< of the training rows

    /// Checks the data, leaves out rows of weight 0, and holds out the validation rows.
    Dataset(const Flow& flow, const Data& data, const TrainOptions& options);

    /// Tells data sets apart.
    [[nodiscard]] std::uint64_t fingerprint() const;
};

/// Fills a float64 tensor with 0, 1, ... in an order that depends only on the other arguments.
void shuffle(const Tensor& order, kernels::Purpose purpose, std::uint64_t seed, std::int64_t round);

}  // namespace flowgpu::train
