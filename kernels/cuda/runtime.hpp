#pragma once

// The CUDA runtime behind exceptions and RAII.

#include <cuda_runtime.h>

#include <algorithm>
#include <cstdint>
#include <memory>

#include "flowgpu/device.hpp"
#include "kernels/portability.hpp"

namespace flowgpu::kernels::cuda {

inline constexpr int warp_size = 32;

/// Throws MemoryError or DeviceError, naming `action`, unless `status` is success.
void check(cudaError_t status, const char* action);

/// Makes a device current, and gives the caller's own back afterwards.
class CurrentDevice {
public:
    explicit CurrentDevice(int index);
    ~CurrentDevice();
    CurrentDevice(const CurrentDevice&) = delete;
    CurrentDevice& operator=(const CurrentDevice&) = delete;

private:
    int previous_ = 0;
    bool changed_;
};

int attribute(cudaDeviceAttr name, const Device& device);

/// From the device's pool, in the order of its stream. A graph can capture both ends.
std::shared_ptr<void> allocate_on_stream(std::size_t bytes, const Device& device);
/// Memory that any stream may use for as long as it lives, with a copy of `data` unless that is
/// null.
std::shared_ptr<void> upload(const void* data, std::size_t bytes, const Device& device);

struct Grid {
    std::int64_t blocks;
    int threads;
    std::size_t shared_bytes = 0;
};

/// Enough blocks for a loop over `size` elements that strides by the grid.
inline Grid grid_for(std::int64_t size) {
    constexpr int threads = 256;
    return {std::clamp<std::int64_t>(ceil_div<std::int64_t>(size, threads), 1, 1 << 16), threads};
}

template <class... Parameters, class... Arguments>
void launch_kernel(void (*kernel)(Parameters...), const Grid& grid, const Device& device,
                   const Arguments&... arguments) {
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(static_cast<unsigned>(grid.blocks));
    config.blockDim = dim3(static_cast<unsigned>(grid.threads));
    config.dynamicSmemBytes = grid.shared_bytes;
    config.stream = device.stream();
    check(cudaLaunchKernelEx(&config, kernel, arguments...), "launch a kernel");
}

}  // namespace flowgpu::kernels::cuda
