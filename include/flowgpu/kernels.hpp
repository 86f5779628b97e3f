#pragma once

// A flow's specialised CUDA kernels as files. Neither function needs a GPU.

#include <string>
#include <vector>

#include "flowgpu/flow.hpp"

#pragma GCC visibility push(default)
namespace flowgpu {

struct CompiledKernel {
    std::string source;   ///< CUDA C++ that includes nothing of flowgpu's
    std::string cubin;    ///< with line information, for profilers
    int rows = 0;         ///< that a warp takes at a time
    int warps = 0;        ///< of the largest block
    int registers = 0;    ///< of a thread
    int local_bytes = 0;  ///< of a thread, spills included
    int spill_bytes = 0;
    int shared_bytes = 0;  ///< of the largest block
};

/// What a card of this compute capability, such as 90, would run. Throws DeviceError with the
/// reason if the method has no specialised kernel, or NVRTC is missing.
CompiledKernel compile_kernel(const Flow& flow, Method method, int architecture);

/// A CUDA header, with the flow's weights in it, whose functions a warp of your own kernel can
/// call. They are in the namespace `name`, and its first lines describe them. Throws DeviceError
/// with the reason if a method has no specialised kernel, and ArgumentError if `name` is no
/// identifier.
std::string export_header(const Flow& flow, const std::string& name = "flow",
                          const std::vector<Method>& methods = {Method::log_prob,
                                                                Method::sample_and_log_prob});

}  // namespace flowgpu
#pragma GCC visibility pop
