#pragma once

// What the library's own code may do with a tensor, beyond the public interface.

#include <atomic>
#include <string_view>

#include "flowgpu/tensor.hpp"
#include "kernels/backend.hpp"

namespace flowgpu::detail {

struct Storage {
    std::shared_ptr<void> memory;
    std::atomic<std::uint64_t> version = 1;  ///< rises with each request to write
};

struct TensorAccess {
    static const std::shared_ptr<Node>& node(const Tensor& tensor) { return tensor.node_; }
    static int output(const Tensor& tensor) { return tensor.output_; }
    static void set_node(Tensor& tensor, std::shared_ptr<Node> node, int output = 0) {
        tensor.node_ = std::move(node);
        tensor.output_ = output;
    }

    /// 0 for a view of the caller's memory, whose changes cannot be seen.
    static std::uint64_t version(const Tensor& tensor) {
        return tensor.storage_ == nullptr ? 0 : tensor.storage_->version.load();
    }

    /// Another view of the same memory, `offset` elements further on, and off the tape.
    static Tensor restride(const Tensor& tensor, const Shape& shape, const Shape& strides,
                           std::int64_t offset = 0);
};

Shape row_major_strides(const Shape& shape);

/// A row-major copy in this precision and on this device, off the tape.
Tensor copy_of(const Tensor& tensor, DType dtype, const Device& device);
inline Tensor copy_of(const Tensor& tensor) {
    return copy_of(tensor, tensor.dtype(), tensor.device());
}
/// The tensor if it is contiguous, else a copy; off the tape.
inline Tensor dense(const Tensor& tensor) {
    return tensor.is_contiguous() ? tensor.detach() : copy_of(tensor);
}

/// A view with the given shape, which repeats along the axes that it adds or stretches.
Tensor expanded(const Tensor& tensor, const Shape& shape);

/// A row-major view of `shape.size()` elements of a flat tensor, from `offset` on.
Tensor flat_part(const Tensor& flat, std::int64_t offset, const Shape& shape);

/// Throws ArgumentError unless `tensor` is defined, and has this precision and this memory.
void require_like(std::string_view name, const Tensor& tensor, DType dtype, const Device& device);

/// An input of an elementwise function: a tensor that broadcasts to the output, or a number.
struct MapInput {
    MapInput(const Tensor& value) : tensor(&value) {}
    MapInput(double value = 0) : constant(value) {}

    const Tensor* tensor = nullptr;
    double constant = 0;
};

void map_into(const Tensor& out, kernels::Function function, MapInput a, MapInput b = {},
              MapInput c = {}, kernels::Activation activation = kernels::Activation::none);

/// Runs a job on the device, and in the precision, of `like`.
inline void perform(const kernels::Job& job, const Tensor& like) {
    kernels::backend_of(like.device()).perform(job, like.dtype(), like.device());
}

}  // namespace flowgpu::detail
