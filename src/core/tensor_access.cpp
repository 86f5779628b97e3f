#include "src/core/tensor_access.hpp"

#include <array>

#include "flowgpu/error.hpp"
#include "kernels/message.hpp"

namespace flowgpu::detail {

Tensor TensorAccess::restride(const Tensor& tensor, const Shape& shape, const Shape& strides,
                              std::int64_t offset) {
    Tensor view = tensor;
    view.node_ = nullptr;
    view.shape_ = shape;
    view.strides_ = strides;
    view.data_ = static_cast<std::byte*>(view.data_) +
                 offset * static_cast<std::int64_t>(size_of(view.dtype_));
    return view;
}

Shape row_major_strides(const Shape& shape) {
    Shape strides = shape;
    std::int64_t stride = 1;
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
        strides[axis] = stride;
        stride *= shape[axis];
    }
    return strides;
}

Tensor copy_of(const Tensor& tensor, DType dtype, const Device& device) {
    Tensor copy = Tensor::empty(tensor.shape(), dtype, device);
    copy.copy_from(tensor);
    return copy;
}

Tensor expanded(const Tensor& tensor, const Shape& shape) {
    if (broadcast_shapes(tensor.shape(), shape) != shape) {
        throw ShapeError(message("the shape ", tensor.shape(), " does not broadcast to ", shape));
    }
    Shape strides = shape;
    for (int axis = -shape.rank(); axis < 0; ++axis) {
        const bool kept = -axis <= tensor.rank() && tensor.shape()[axis] == shape[axis];
        strides[axis] = kept ? tensor.strides()[axis] : 0;
    }
    return TensorAccess::restride(tensor, shape, strides);
}

Tensor flat_part(const Tensor& flat, std::int64_t offset, const Shape& shape) {
    return TensorAccess::restride(flat, shape, row_major_strides(shape), offset);
}

void require_like(std::string_view name, const Tensor& tensor, DType dtype, const Device& device) {
    if (!tensor.defined()) throw ArgumentError(message(name, " is an undefined tensor"));
    if (tensor.dtype() != dtype) {
        throw ArgumentError(message(name, " is ", name_of(tensor.dtype()), " where ",
                                    name_of(dtype), " is needed; convert it with to()"));
    }
    if (!tensor.device().shares_memory_with(device)) {
        throw ArgumentError(message(name, " is on ", tensor.device().name(), " but is needed on ",
                                    device.name(), "; move it with to()"));
    }
}

void map_into(const Tensor& out, kernels::Function function, MapInput a, MapInput b, MapInput c,
              kernels::Activation activation) {
    kernels::Map job;
    job.function = function;
    job.activation = activation;
    job.size = out.size();
    // Axes of extent 1 are left out, so that the last axis is a real one.
    const auto for_each_axis = [&](auto visit) {
        int kept = 0;
        for (int axis = 0; axis < out.rank(); ++axis) {
            if (out.shape()[axis] != 1) visit(axis, kept++);
        }
        return kept;
    };
    job.extents[0] = 1;
    job.rank = std::max(
        1, for_each_axis([&](int axis, int kept) { job.extents[kept] = out.shape()[axis]; }));

    const auto describe = [&](MapInput input) {
        kernels::Operand operand{.constant = input.constant};
        if (input.tensor == nullptr) return operand;
        require_like("an operand", *input.tensor, out.dtype(), out.device());
        const Tensor view = expanded(*input.tensor, out.shape());
        operand.data = const_cast<void*>(view.bytes());
        operand.dense = view.is_contiguous();
        for_each_axis([&](int axis, int kept) { operand.strides[kept] = view.strides()[axis]; });
        return operand;
    };
    job.a = describe(a);
    job.b = describe(b);
    job.c = describe(c);
    job.out = describe(out);
    job.out.data = out.mutable_bytes();
    if (job.size > 0) perform(job, out);
}

}  // namespace flowgpu::detail
