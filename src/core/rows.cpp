#include "src/core/rows.hpp"

#include "flowgpu/error.hpp"
#include "kernels/message.hpp"
#include "src/core/tensor_access.hpp"

namespace flowgpu::detail {

std::optional<std::int64_t> row_stride(const Tensor& tensor, int row_rank) {
    std::optional<std::int64_t> between_rows;
    std::int64_t expected = 1;
    for (int axis = tensor.rank() - 1; axis >= 0; --axis) {
        const std::int64_t extent = tensor.shape()[axis];
        if (extent == 0) return 0;
        if (extent == 1) continue;
        if (axis < tensor.rank() - row_rank && !between_rows)
            between_rows = expected = tensor.strides()[axis];
        if (tensor.strides()[axis] != expected) return std::nullopt;
        expected *= extent;
    }
    return between_rows.value_or(0);
}

kernels::Array input_rows(Tensor& tensor, int row_rank) {
    if (!tensor.defined()) return {};
    if (!row_stride(tensor, row_rank)) tensor = copy_of(tensor);
    return {const_cast<void*>(tensor.bytes()), row_stride(tensor, row_rank).value_or(0)};
}

kernels::Array output_rows(std::string_view name, const Tensor& tensor, int row_rank) {
    if (!tensor.defined()) return {};
    const std::optional<std::int64_t> stride = row_stride(tensor, row_rank);
    if (!stride) {
        throw ArgumentError(
            message(name, " must have contiguous rows that are evenly spaced, but its strides are ",
                    tensor.strides()));
    }
    return {tensor.mutable_bytes(), *stride};
}

}  // namespace flowgpu::detail
