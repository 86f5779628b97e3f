#pragma once

// What the functions of the C interface share.

#include "flowgpu/flowgpu.h"
#include "flowgpu/flowgpu.hpp"

struct flowgpu_flow {  // NOLINT(readability-identifier-naming)
    flowgpu::Flow flow;
};

namespace flowgpu::bindings {

/// The status of the exception in flight. It keeps the message for flowgpu_last_error.
flowgpu_status report_exception() noexcept;

template <class Body>
flowgpu_status guarded(Body body) noexcept {
    try {
        body();
        return FLOWGPU_OK;
    } catch (...) {
        return report_exception();
    }
}

template <class T>
T* required(T* pointer, const char* name) {
    if (pointer == nullptr) throw ArgumentError(std::string(name) + " is null");
    return pointer;
}

/// Turns one call's pointers into tensors on the flow's device. Null gives an undefined tensor.
class Arrays {
public:
    Arrays(const flowgpu_flow* handle, std::int64_t rows, const flowgpu_call* call);
    Arrays(const Arrays&) = delete;
    Arrays& operator=(const Arrays&) = delete;

    [[nodiscard]] const Flow& flow() const { return *flow_; }
    [[nodiscard]] const flowgpu_call& call() const { return call_; }

    // The shapes and strides of a call's arrays.
    struct Layout {
        Shape shape;
        std::int64_t stride = 0;
    };
    [[nodiscard]] Layout input() const { return {{rows_, flow_->features()}, call_.input_stride}; }
    [[nodiscard]] Layout output() const {
        return {{rows_, flow_->features()}, call_.output_stride};
    }
    [[nodiscard]] Layout context() const {
        return {{call_.context_rows == 0 ? rows_ : call_.context_rows, flow_->context()},
                call_.context_stride};
    }
    [[nodiscard]] Layout scalars() const { return {{rows_}}; }
    [[nodiscard]] Layout parameters() const { return {flow_->parameters().shape()}; }

    [[nodiscard]] Tensor read(const void* data, const Layout& layout) const;
    /// Host memory of a flow on a GPU gets its numbers at `finish`.
    Tensor write(void* data, const Layout& layout);
    void finish() const;

private:
    [[nodiscard]] Tensor view(const void* data, const Layout& layout) const;

    flowgpu_call call_;
    const Flow* flow_;
    std::optional<Flow> with_settings_;  ///< only if there are any: threads contend for a copy
    Device device_;
    std::int64_t rows_;
    std::vector<std::pair<Tensor, Tensor>> staged_;  ///< to, from
};

}  // namespace flowgpu::bindings
