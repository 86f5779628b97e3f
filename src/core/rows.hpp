#pragma once

// Tensors as the kernels see them: rows of adjacent numbers, a fixed stride apart.

#include <optional>
#include <string_view>

#include "flowgpu/tensor.hpp"
#include "kernels/fused/launch.hpp"

namespace flowgpu::detail {

/// The stride between rows, where a row is the last `row_rank` axes, if the tensor has one.
std::optional<std::int64_t> row_stride(const Tensor& tensor, int row_rank);

/// The rows of an input. If it has none, `tensor` is first replaced by a contiguous copy.
/// An undefined tensor gives an empty array.
kernels::Array input_rows(Tensor& tensor, int row_rank = 1);

/// The rows of an output. Throws ArgumentError if it has none.
kernels::Array output_rows(std::string_view name, const Tensor& tensor, int row_rank = 1);

}  // namespace flowgpu::detail
