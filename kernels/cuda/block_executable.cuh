#pragma once

#include "kernels/cuda/executables.hpp"
#include "kernels/cuda/tile.cuh"

namespace flowgpu::kernels::cuda {

template <Real T, Real Packed>
__global__ void pack_split_kernel(const Pack job) {
    for (std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < job.size;
         i += std::int64_t{gridDim.x} * blockDim.x) {
        static_cast<Split<Packed>*>(job.packed)[i] =
            Split<Packed>::of_weight(static_cast<Packed>(job.weights.at<T>(job.sources[i])));
    }
}

/// What the kernels that give each block a tile have in common.
template <Real T>
class BlockExecutable : public Executable {
public:
    void pack(const Weights& weights, const Device& device) final {
        const CurrentDevice current(device.index());
        resident_.pack(weights, [&](const Pack& job) {
            launch_kernel(job.narrow ? pack_split_kernel<T, float> : pack_split_kernel<T, T>,
                          grid_for(job.size), device, job);
        });
    }

protected:
    BlockExecutable(Program program, const Device& device)
        : resident_(make_resident(std::move(program), dtype_of<T>, true, device)) {}

    [[nodiscard]] const Resident& resident() const { return resident_; }
    [[nodiscard]] std::size_t scratch_bytes() const {
        return resident_.program().slots * tile_pitch<T> * sizeof(T);
    }

    /// As many blocks as the device holds at once.
    template <class Kernel>
    Grid fill_device(Kernel* kernel, std::size_t shared_bytes, const Device& device) const {
        const int threads = resident_.program().tiling.workers * warp_size;
        check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                   attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, device)),
              "raise the limit on shared memory");
        int each = 0;
        check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, threads, shared_bytes),
              "find the kernel's occupancy");
        const std::int64_t blocks =
            std::int64_t{std::max(each, 1)} * attribute(cudaDevAttrMultiProcessorCount, device);
        // Each block sums gradients in memory of its own.
        constexpr std::int64_t most_gradient_bytes = std::int64_t{256} << 20U;
        const auto gradient_bytes = static_cast<std::int64_t>(resident_.gradient_bytes());
        return {std::clamp<std::int64_t>(most_gradient_bytes / (gradient_bytes + 1), 1, blocks),
                threads, shared_bytes};
    }

    /// Calls `start(grid, partial_gradients)` with no more blocks than there are tiles.
    template <class Start>
    void run_blocks(Grid grid, const Launch& launch, const Device& device, Start start) const {
        if (launch.rows == 0) return;
        const CurrentDevice current(device.index());
        grid.blocks = std::min(
            grid.blocks, ceil_div(launch.rows, std::int64_t{resident_.view().fold} * tile_rows));
        with_partial_gradients(resident_, grid.blocks, launch.gradients, device,
                               [&](void* partials) { start(grid, static_cast<T*>(partials)); });
    }

private:
    Resident resident_;
};

}  // namespace flowgpu::kernels::cuda
