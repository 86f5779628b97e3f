#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "flowgpu/device.hpp"
#include "flowgpu/dtype.hpp"
#include "flowgpu/shape.hpp"

#pragma GCC visibility push(default)
namespace flowgpu {

namespace detail {
struct Storage;
struct Node;
struct TensorAccess;
}  // namespace detail

/// A strided array of float32 or float64 on a device. Copies of a tensor share its memory.
/// A default-constructed tensor is undefined, and stands for an argument that is left out.
class Tensor {
public:
    Tensor() = default;

    /// New, row-major memory. Throws MemoryError.
    static Tensor empty(const Shape& shape, DType dtype = DType::float32, Device device = {});
    static Tensor full(const Shape& shape, double value, DType dtype = DType::float32,
                       Device device = {});
    static Tensor zeros(const Shape& shape, DType dtype = DType::float32, Device device = {}) {
        return full(shape, 0, dtype, device);
    }
    /// A copy of row-major host values.
    static Tensor from(const std::vector<double>& values, const Shape& shape,
                       DType dtype = DType::float32, Device device = {});

    /// A view of the caller's memory, which must outlive it. Strides count elements; left out,
    /// they are row-major. The library never writes to a tensor that it is given as an input.
    template <Real T>
    static Tensor view(const T* data, const Shape& shape, Device device = {},
                       const Shape& strides = {}) {
        return view(data, dtype_of<T>, shape, device, strides);
    }
    static Tensor view(const void* data, DType dtype, const Shape& shape, Device device = {},
                       const Shape& strides = {});

    [[nodiscard]] bool defined() const { return defined_; }
    [[nodiscard]] const Shape& shape() const { return shape_; }
    [[nodiscard]] const Shape& strides() const { return strides_; }
    [[nodiscard]] int rank() const { return shape_.rank(); }
    [[nodiscard]] std::int64_t size() const { return shape_.size(); }
    [[nodiscard]] DType dtype() const { return dtype_; }
    [[nodiscard]] const Device& device() const { return device_; }
    [[nodiscard]] bool is_contiguous() const;

    /// The first element, in the device's memory. Throws ArgumentError if T is not the dtype.
    template <Real T>
    [[nodiscard]] const T* data() const {
        require_dtype(dtype_of<T>);
        return static_cast<const T*>(data_);
    }
    /// The same for writing. Ask again before each round of writes: the call is what tells a flow
    /// that its parameters have changed.
    template <Real T>
    [[nodiscard]] T* mutable_data() const {
        require_dtype(dtype_of<T>);
        return static_cast<T*>(mutable_bytes());
    }
    [[nodiscard]] const void* bytes() const { return data_; }
    [[nodiscard]] void* mutable_bytes() const;

    /// The values on the host, row-major. Waits for the device.
    [[nodiscard]] std::vector<double> to_vector() const;
    /// The only value. Waits for the device.
    [[nodiscard]] double item() const;

    /// This tensor if it already is as asked, else a copy.
    [[nodiscard]] Tensor to(const Device& device) const;
    [[nodiscard]] Tensor to(DType dtype) const;
    [[nodiscard]] Tensor contiguous() const;
    /// A row-major copy.
    [[nodiscard]] Tensor clone() const;

    /// Whether the tensor is on the tape (flowgpu/autodiff.hpp).
    [[nodiscard]] bool requires_grad() const { return node_ != nullptr; }
    /// The same memory, off the tape.
    [[nodiscard]] Tensor detach() const;
    /// The same memory as a new leaf of the tape, which gradients can be taken by.
    [[nodiscard]] Tensor with_grad() const;
    /// What `backward` has added up for this leaf. Undefined until then.
    [[nodiscard]] Tensor grad() const;

    /// Overwrites the values with those of a tensor of the same shape, from any device and dtype.
    /// The tape does not see writes.
    void copy_from(const Tensor& source) const;
    void fill(double value) const;

private:
    friend struct detail::TensorAccess;

    void require_dtype(DType dtype) const;

    std::shared_ptr<detail::Storage> storage_;  // null in a view of the caller's memory
    std::shared_ptr<detail::Node> node_;        // null off the tape
    void* data_ = nullptr;
    int output_ = 0;  // which of the node's outputs this is
    Shape shape_;
    Shape strides_;
    Device device_;
    DType dtype_ = DType::float32;
    bool defined_ = false;
};

}  // namespace flowgpu
#pragma GCC visibility pop
