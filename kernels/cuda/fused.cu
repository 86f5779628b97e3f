#include "kernels/cuda/executables.hpp"
#include "kernels/cuda/tile.cuh"
#include "kernels/fused/interpreter.hpp"

namespace flowgpu::kernels::cuda {
namespace {

constexpr int max_warps = 8;

/// How many threads must fit on a multiprocessor. It caps a thread's registers at 128, 168 or 255,
/// which is the least that each kernel needs in order not to spill.
template <Real T, bool Gradients>
constexpr int resident_threads = is_single<T> ? (Gradients ? 384 : 512) : 256;

template <Real T, bool Gradients>
__global__ void __launch_bounds__(resident_threads<T, Gradients>, 1)
    fused_kernel(const ProgramView program, const __grid_constant__ Launch launch, T* partial_gradients, bool tf32) {
    T* const scratch = static_cast<T*>(ptx::shared_memory());
    if (partial_gradients != nullptr) partial_gradients += blockIdx.x * program.gradient_size;
    const std::int64_t span = std::int64_t{program.fold} * tile_rows;
    for (std::int64_t first = blockIdx.x * span; first < launch.rows; first += gridDim.x * span) {
        const int valid = static_cast<int>(launch.rows - first < span ? launch.rows - first : span);
        interpret<Gradients>(BlockTile<T>{{{program, &launch, scratch, partial_gradients, first, valid, tile_pitch<T>},
                                           tile_rows, static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x)},
                                          tf32});
    }
}

template <Real T>
__global__ void pack_split_kernel(const Pack job) {
    for (std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < job.size;
         i += std::int64_t{gridDim.x} * blockDim.x) {
        static_cast<Split<T>*>(job.packed)[i] = Split<T>::of_weight(job.weights.at<T>(job.sources[i]));
    }
}

template <Real T>
class FusedExecutable final : public Executable {
public:
    FusedExecutable(Program program, bool tf32, const Device& device)
        : kernel_(program.has_gradients ? fused_kernel<T, true> : fused_kernel<T, false>),
          grid_{0, program.tiling.workers * warp_size, program.slots * tile_pitch<T> * sizeof(T)},
          resident_(std::move(program), sizeof(Split<T>), device),
          tf32_(tf32) {
        check(cudaFuncSetAttribute(kernel_, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                   attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, device)),
              "raise the limit on shared memory");
        int resident_blocks = 0;
        check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident_blocks, kernel_, grid_.threads, grid_.shared_bytes),
              "find the kernel's occupancy");
        grid_.blocks = std::int64_t{std::max(resident_blocks, 1)} * attribute(cudaDevAttrMultiProcessorCount, device);
        // Each block sums gradients in memory of its own.
        constexpr std::int64_t most_gradient_bytes = std::int64_t{256} << 20U;
        const auto gradient_bytes = static_cast<std::int64_t>(resident_.program().gradients.size() * sizeof(T));
        grid_.blocks = std::clamp<std::int64_t>(most_gradient_bytes / (gradient_bytes + 1), 1, grid_.blocks);
    }

    void pack(const Weights& weights, const Device& device) override {
        const CurrentDevice current(device.index());
        const Pack job = resident_.pack_job(weights);
        launch_kernel(pack_split_kernel<T>, grid_for(job.size), device, job);
    }

    void run(const Launch& launch, const Device& device) const override {
        if (launch.rows == 0) return;
        const CurrentDevice current(device.index());
        Grid grid = grid_;
        grid.blocks = std::min(grid.blocks, ceil_div(launch.rows, std::int64_t{resident_.view().fold} * tile_rows));
        resident_.with_partial_gradients(grid.blocks, launch.gradients, dtype_of<T>, device, [&](void* partials) {
            launch_kernel(kernel_, grid, device, resident_.view(), launch, static_cast<T*>(partials), tf32_);
        });
    }

private:
    void (*kernel_)(ProgramView, Launch, T*, bool);
    Grid grid_;
    Resident resident_;
    bool tf32_;
};

}  // namespace

std::vector<Tiling> fused_tilings(const Usage& usage, const Device& device) {
    const int slot_bytes = usage.dtype == DType::float32 ? 4 * tile_pitch<float> : 8 * tile_pitch<double>;
    const int most_slots = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, device) / slot_bytes;
    const auto tiling = [&](int warps, int resident_blocks, int group_features) {
        return Tiling{.name = "fused tensor-core kernel",
                      .variant = 0,
                      .max_slots = most_slots / resident_blocks,
                      .layout = Tiling::Layout::fragments,
                      .panel_width = max_fragments * fragment_side,
                      .panel_granule = fragment_side,
                      .panel_minimum = fragment_side,
                      .workers = warps,
                      .group_slots = 64,
                      .group_features = group_features,
                      .transpose_granule = 1,
                      .fold = usage.foldable ? group_features : 1,
                      .features_across_lanes = false,
                      .recompute = true};
    };
    // Small blocks while three fit on a multiprocessor, then large ones, then one feature at a time.
    return {tiling(4, 3, 4), tiling(max_warps, 1, max_warps), tiling(max_warps, 1, 1)};
}

std::unique_ptr<Executable> load_fused(Program program, const Usage& usage, const Device& device) {
    return with_type(usage.dtype, [&]<class T>() -> std::unique_ptr<Executable> {
        return std::make_unique<FusedExecutable<T>>(std::move(program), usage.tf32, device);
    });
}

}  // namespace flowgpu::kernels::cuda
