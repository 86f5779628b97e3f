#include "kernels/cuda/block_executable.cuh"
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
    fused_kernel(const ProgramView program, const __grid_constant__ Launch launch,
                 T* partial_gradients, bool tf32) {
    T* const scratch = static_cast<T*>(ptx::shared_memory());
    if (partial_gradients != nullptr) partial_gradients += blockIdx.x * program.gradient_size;
    const std::int64_t span = std::int64_t{program.fold} * tile_rows;
    for (std::int64_t first = blockIdx.x * span; first < launch.rows; first += gridDim.x * span) {
        const int valid = static_cast<int>(launch.rows - first < span ? launch.rows - first : span);
        interpret<Repertoire{true, Gradients}>(
            BlockTile<T>{
                {{program, &launch, scratch, partial_gradients, first, valid, tile_pitch<T>},
                 tile_rows,
                 static_cast<int>(threadIdx.x),
                 static_cast<int>(blockDim.x)},
                tf32},
            {first < gridDim.x * span ? 0 : program.prologue, program.op_count});
    }
}

template <Real T>
class FusedExecutable final : public BlockExecutable<T> {
public:
    FusedExecutable(Program program, bool tf32, const Device& device)
        : BlockExecutable<T>(std::move(program), device),
          kernel_(this->resident().program().has_gradients() ? fused_kernel<T, true>
                                                             : fused_kernel<T, false>),
          grid_(this->fill_device(kernel_, this->scratch_bytes(), device)),
          tf32_(tf32) {}

    void run(const Launch& launch, const Device& device) const override {
        this->run_blocks(grid_, launch, device, [&](const Grid& grid, T* partials) {
            launch_kernel(kernel_, grid, device, this->resident().view(), launch, partials, tf32_);
        });
    }

private:
    void (*kernel_)(ProgramView, Launch, T*, bool);
    Grid grid_;
    bool tf32_;
};

}  // namespace

std::vector<Tiling> fused_tilings(const Usage& usage, const Device& device) {
    const int slot_bytes =
        usage.dtype == DType::float32 ? 4 * tile_pitch<float> : 8 * tile_pitch<double>;
    const int most_slots = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, device) / slot_bytes;
    const auto tiling = [&](int warps, int resident_blocks, int group_features) {
        return Tiling{.name = "interpreter",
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
    // Small blocks while three fit on a multiprocessor, then large ones, then one feature at a
    // time. Few rows get large blocks at once, but keep the groups, which order a gradient's sums.
    const bool regrouped = usage.few_rows && !usage.gradients;
    return {tiling(usage.few_rows ? max_warps : 4, 3, regrouped ? max_warps : 4),
            tiling(max_warps, 1, max_warps), tiling(max_warps, 1, 1)};
}

std::unique_ptr<Executable> load_fused(Program program, const Usage& usage, const Device& device) {
    return with_type(usage.dtype, [&]<class T>() -> std::unique_ptr<Executable> {
        return std::make_unique<FusedExecutable<T>>(std::move(program), usage.tf32, device);
    });
}

}  // namespace flowgpu::kernels::cuda
