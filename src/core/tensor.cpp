#include "flowgpu/tensor.hpp"

#include "flowgpu/error.hpp"
#include "kernels/message.hpp"
#include "src/core/tensor_access.hpp"

namespace flowgpu {
namespace {

void require_defined(const Tensor& tensor) {
    if (!tensor.defined()) throw ArgumentError("the tensor is undefined");
}

/// Both are contiguous and of one precision, and one of them is on a GPU.
void transfer(const Tensor& to, const Tensor& from) {
    const bool to_host = to.device().kind() == Device::Kind::cpu;
    const Device& device = to_host ? from.device() : to.device();
    if (!to_host) from.device().synchronize();
    kernels::backend_of(device).copy(to.mutable_bytes(), from.bytes(),
                                     to.size() * size_of(to.dtype()), device);
    device.synchronize();  // either side may be pinned memory that its owner touches next
}

}  // namespace

Tensor Tensor::view(const void* data, DType dtype, const Shape& shape, Device device,
                    const Shape& strides) {
    if (strides.rank() != 0 && strides.rank() != shape.rank()) {
        throw ShapeError(message("the strides ", strides, " do not fit the shape ", shape));
    }
    if (shape.size() > 0 && data == nullptr)
        throw ArgumentError("a view needs memory, but the pointer is null");
    Tensor tensor;
    tensor.data_ = const_cast<void*>(data);
    tensor.shape_ = shape;
    tensor.strides_ = strides.rank() == 0 ? detail::row_major_strides(shape) : strides;
    tensor.device_ = device;
    tensor.dtype_ = dtype;
    tensor.defined_ = true;
    return tensor;
}

Tensor Tensor::empty(const Shape& shape, DType dtype, Device device) {
    auto storage = std::make_shared<detail::Storage>();
    storage->memory = kernels::backend_of(device).allocate(shape.size() * size_of(dtype), device);
    Tensor tensor = view(storage->memory.get(), dtype, shape, device);
    tensor.storage_ = std::move(storage);
    return tensor;
}

Tensor Tensor::full(const Shape& shape, double value, DType dtype, Device device) {
    Tensor tensor = empty(shape, dtype, device);
    tensor.fill(value);
    return tensor;
}

Tensor Tensor::from(const std::vector<double>& values, const Shape& shape, DType dtype,
                    Device device) {
    if (std::ssize(values) != shape.size()) {
        throw ShapeError(message(values.size(), " values do not fill the shape ", shape));
    }
    Tensor tensor = empty(shape, dtype, device);
    tensor.copy_from(view(values.data(), shape));
    return tensor;
}

bool Tensor::is_contiguous() const {
    std::int64_t stride = 1;
    for (int axis = rank() - 1; axis >= 0; --axis) {
        if (shape_[axis] != 1 && strides_[axis] != stride) return size() == 0;
        stride *= shape_[axis];
    }
    return true;
}

void Tensor::require_dtype(DType dtype) const {
    detail::require_like("the tensor", *this, dtype, device_);
}

void* Tensor::mutable_bytes() const {
    if (storage_ != nullptr) storage_->version.fetch_add(1, std::memory_order_relaxed);
    return data_;
}

std::vector<double> Tensor::to_vector() const {
    std::vector<double> values(size());
    view(values.data(), shape_).copy_from(*this);
    return values;
}

double Tensor::item() const {
    if (size() != 1)
        throw ShapeError(message("item() needs one element, but the shape is ", shape_));
    return to_vector()[0];
}

Tensor Tensor::detach() const {
    Tensor same = *this;
    same.node_ = nullptr;
    return same;
}

void Tensor::copy_from(const Tensor& source) const {
    require_defined(*this);
    require_defined(source);
    if (source.shape_ != shape_)
        throw ShapeError(message("cannot copy the shape ", source.shape_, " into ", shape_));
    if (size() == 0) return;
    Tensor converted = source;
    if (source.dtype_ != dtype_) {
        converted = empty(shape_, dtype_, source.device_);
        detail::perform(kernels::Convert{converted.data_, detail::dense(source).data_, size()},
                        converted);
    }
    if (converted.device_.shares_memory_with(device_) &&
        converted.device_.stream() == device_.stream()) {
        detail::map_into(*this, kernels::Function::copy, converted);
    } else if (is_contiguous()) {
        transfer(*this, detail::dense(converted));
    } else {
        const Tensor staged = empty(shape_, dtype_, device_);
        transfer(staged, detail::dense(converted));
        detail::map_into(*this, kernels::Function::copy, staged);
    }
}

void Tensor::fill(double value) const {
    require_defined(*this);
    detail::map_into(*this, kernels::Function::copy, value);
}

}  // namespace flowgpu
