#pragma once

#include "flowgpu/flowgpu.h"
#include "flowgpu/train.hpp"

#pragma GCC visibility push(default)
namespace flowgpu {

/// Ranks whose sum is a C function. Device memory goes through the host, unless the function
/// `takes_device_memory`.
class CallbackCommunicator : public Communicator {
public:
    explicit CallbackCommunicator(const flowgpu_ranks& ranks, bool takes_device_memory = false);

    [[nodiscard]] int rank() const final { return ranks_.rank; }
    [[nodiscard]] int size() const final { return ranks_.size > 1 ? ranks_.size : 1; }
    void all_reduce(const Tensor& values) const final;

private:
    flowgpu_ranks ranks_;
    bool takes_device_memory_;
};

}  // namespace flowgpu
#pragma GCC visibility pop
