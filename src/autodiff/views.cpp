// Operations that rearrange numbers without computing any.

#include "src/autodiff/recording.hpp"

namespace flowgpu {

using detail::checked_axis;
using detail::record_unary;
using detail::TensorAccess;

namespace {

Tensor copy_to(const Tensor& x, DType dtype, const Device& device) {
    return record_unary(
        detail::copy_of(x, dtype, device), x,
        [](const Tensor& g, const Tensor& in) { return g.to(in.dtype()).to(in.device()); });
}

/// The shape with an axis put in, or with `extent` negative, taken out.
Shape spliced(const Shape& shape, int axis, std::int64_t extent) {
    Shape result = shape.first(axis);
    if (extent >= 0) result.push_back(extent);
    for (int i = extent >= 0 ? axis : axis + 1; i < shape.rank(); ++i) result.push_back(shape[i]);
    return result;
}

Tensor reshaped_back(const Tensor& g, const Tensor& in) { return reshape(g, in.shape()); }

}  // namespace

Tensor Tensor::to(const Device& device) const {
    if (!defined() || !device.shares_memory_with(device_) || device.stream() != device_.stream())
        return copy_to(*this, dtype_, device);
    Tensor same = *this;
    same.device_ = device;  // it may name another thread count
    return same;
}

Tensor Tensor::to(DType dtype) const {
    return defined() && dtype == dtype_ ? *this : copy_to(*this, dtype, device_);
}
Tensor Tensor::contiguous() const { return is_contiguous() ? *this : clone(); }
Tensor Tensor::clone() const { return copy_to(*this, dtype_, device_); }

Tensor reshape(const Tensor& x, const Shape& shape) {
    Shape full = shape;
    if (const auto* free = std::ranges::find(shape, -1); free != shape.end()) {
        const int axis = static_cast<int>(free - shape.begin());
        full[axis] =
            x.size() / std::max<std::int64_t>(1, detail::with_extent(shape, axis, 1).size());
    }
    if (full.size() != x.size())
        throw ShapeError(message("cannot reshape ", x.shape(), " to ", shape));
    if (full == x.shape()) return x;
    return record_unary(detail::flat_part(detail::dense(x), 0, full), x, reshaped_back);
}

Tensor expand_dims(const Tensor& x, int axis) {
    axis = checked_axis(axis, x.rank() + 1);
    return record_unary(
        TensorAccess::restride(x, spliced(x.shape(), axis, 1), spliced(x.strides(), axis, 1)), x,
        reshaped_back);
}

Tensor squeeze(const Tensor& x, int axis) {
    axis = checked_axis(axis, x.rank());
    if (x.shape()[axis] != 1)
        throw ShapeError(
            message("axis ", axis, " of the shape ", x.shape(), " is not of length 1"));
    return record_unary(
        TensorAccess::restride(x, spliced(x.shape(), axis, -1), spliced(x.strides(), axis, -1)), x,
        reshaped_back);
}

Tensor transpose(const Tensor& x, int first, int second) {
    const auto swapped = [&](Shape shape) {
        std::swap(shape[checked_axis(first, x.rank())], shape[checked_axis(second, x.rank())]);
        return shape;
    };
    return record_unary(
        TensorAccess::restride(x, swapped(x.shape()), swapped(x.strides())), x,
        [=](const Tensor& g, const Tensor&) { return transpose(g, first, second); });
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
    if (x.shape() == shape) return x;
    return record_unary(detail::expanded(x, shape), x,
                        [](const Tensor& g, const Tensor& in) { return sum_to(g, in.shape()); });
}

Tensor slice(const Tensor& x, int axis, std::int64_t begin, std::int64_t end, std::int64_t step) {
    axis = checked_axis(axis, x.rank());
    const std::int64_t length = x.shape()[axis];
    const std::int64_t first = begin < 0 ? begin + length : begin;
    const std::int64_t last = end < 0 ? end + length : end;
    if (first < 0 || first > last || last > length || step < 1) {
        throw ShapeError(message("cannot slice from ", begin, " to ", end, " by ", step,
                                 " along axis ", axis, " of the shape ", x.shape()));
    }
    const std::int64_t stride = x.strides()[axis];
    const Tensor part = TensorAccess::restride(
        x, detail::with_extent(x.shape(), axis, kernels::ceil_div(last - first, step)),
        detail::with_extent(x.strides(), axis, stride * step), first * stride);
    return record_unary(part, x, [=](const Tensor& g, const Tensor& in) {
        const Tensor padded = zeros_like(in);
        slice(padded, axis, first, last, step).copy_from(g);
        return record_unary(padded, g, [=](const Tensor& again, const Tensor&) {
            return slice(again, axis, first, last, step);
        });
    });
}

Tensor concatenate(const std::vector<Tensor>& tensors, int axis) {
    if (tensors.empty()) throw ArgumentError("there is nothing to concatenate");
    const Tensor& first = tensors.front();
    axis = checked_axis(axis, first.rank());
    std::vector<std::int64_t> starts{0};
    for (const Tensor& tensor : tensors) {
        detail::require_like("a tensor to concatenate", tensor, first.dtype(), first.device());
        if (tensor.rank() != first.rank() ||
            detail::with_extent(tensor.shape(), axis, first.shape()[axis]) != first.shape()) {
            throw ShapeError(message("cannot concatenate the shapes ", first.shape(), " and ",
                                     tensor.shape(), " along axis ", axis));
        }
        starts.push_back(starts.back() + tensor.shape()[axis]);
    }
    const Tensor whole = Tensor::empty(detail::with_extent(first.shape(), axis, starts.back()),
                                       first.dtype(), first.device());
    for (std::size_t i = 0; i < tensors.size(); ++i)
        slice(whole, axis, starts[i], starts[i + 1]).copy_from(tensors[i]);
    return record({whole}, tensors, [=](const Pullback& pull) {
        std::vector<Tensor> parts;
        for (std::size_t i = 0; i + 1 < starts.size(); ++i)
            parts.push_back(slice(pull.cotangents[0], axis, starts[i], starts[i + 1]));
        return parts;
    })[0];
}

Tensor stack(const std::vector<Tensor>& tensors, int axis) {
    std::vector<Tensor> layers;
    layers.reserve(tensors.size());
    for (const Tensor& tensor : tensors) layers.push_back(expand_dims(tensor, axis));
    return concatenate(layers, axis);
}

}  // namespace flowgpu
