#include <limits>

#include "kernels/cuda/blas.hpp"
#include "kernels/cuda/executables.hpp"
#include "kernels/cuda/tile.cuh"
#include "kernels/fused/interpreter.hpp"

namespace flowgpu::kernels::cuda {
namespace {

/// Thousands of rows in global memory, worked on by the whole grid. The end of a kernel is its
/// barrier. cuBLAS has done the sums of a product by the time the tile sees it.
template <Real T>
struct GridTile : ThreadTile<T> {
    FLOWGPU_DEVICE void barrier() const {}

    FLOWGPU_DEVICE void product(const Product& op) const {
        for (int i = 0; i < op.panels; ++i) {
            const Panel panel = this->program.panels[op.first_panel + i];
            const T* const biases = static_cast<const T*>(this->program.weights) + panel.data;
            this->for_each(panel.count, [&](auto lane) {
                const int unit = panel.out + lane.item;
                T sum = biases[lane.item];
                if (panel.depth > 0 || op.addend == op.out) sum += lane.load(op.out + unit);
                if (op.addend != none && op.addend != op.out) sum += lane.load(op.addend + unit);
                lane.store(op.out + unit, rectify(op.rectifier, sum));
            });
        }
    }

    FLOWGPU_DEVICE void outer_product(const Product& /*op*/) const {}
};

template <Real T>
__global__ void __launch_bounds__(256) operation_kernel(TileState<T> state, const __grid_constant__ Launch launch, int index) {
    state.launch = &launch;
    const GridTile<T> tile{{state, state.pitch, static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x),
                            static_cast<int>(gridDim.x * blockDim.x)}};
    execute<Repertoire{true, true}>(tile, state.program.ops[index]);
}

template <Real T>
class WideExecutable final : public Executable {
public:
    WideExecutable(Program program, bool tf32, const Device& device)
        : resident_(std::move(program), sizeof(T), device),
          ones_(upload(std::vector<T>(most_rows, 1), device)),
          blocks_(std::int64_t{4} * attribute(cudaDevAttrMultiProcessorCount, device)),
          tf32_(tf32) {}

    void pack(const Weights& weights, const Device& device) override {
        cuda_backend().perform(resident_.pack_job(weights), dtype_of<T>, device);
    }

    void run(const Launch& launch, const Device& device) const override {
        if (launch.rows == 0) return;
        const CurrentDevice current(device.index());
        const std::int64_t row_bytes = resident_.program().slots * sizeof(T);
        const std::int64_t affordable = workspace_bytes / row_bytes / warp_size * warp_size;
        const std::int64_t chunk = std::min(std::clamp<std::int64_t>(affordable, warp_size, most_rows),
                                            round_up<std::int64_t>(launch.rows, warp_size));
        const std::shared_ptr<void> scratch = allocate_on_stream(chunk * row_bytes, device);
        resident_.with_partial_gradients(1, launch.gradients, dtype_of<T>, device, [&](void* partials) {
            for (std::int64_t first = 0; first < launch.rows; first += chunk) {
                const int valid = static_cast<int>(std::min(chunk, launch.rows - first));
                run_chunk({resident_.view(), nullptr, static_cast<T*>(scratch.get()), static_cast<T*>(partials), first,
                           valid, round_up(valid, warp_size)},
                          launch, device);
            }
        });
    }

private:
    static constexpr std::int64_t workspace_bytes = std::int64_t{48} << 20U;
    static constexpr int most_rows = 16384;

    void run_chunk(const TileState<T>& state, const Launch& launch, const Device& device) const {
        const Program& program = resident_.program();
        for (int index = 0; index < std::ssize(program.ops); ++index) {
            const Op& op = program.ops[index];
            const bool outer = op.code == Code::outer_product;
            for (int i = 0; (outer || op.code == Code::product) && i < op.product.panels; ++i) {
                const Panel& panel = program.panels[op.product.first_panel + i];
                outer ? outer_product(state, op.product, panel, device) : product(state, op.product, panel, device);
            }
            if (!outer) launch_kernel(operation_kernel<T>, {blocks_, 256}, device, state, launch, index);
        }
    }

    // In cuBLAS's column-major terms a run of slots is a rows x count matrix.
    void product(const TileState<T>& state, const Product& op, const Panel& panel, const Device& device) const {
        if (panel.depth == 0) return;
        const T* weights = static_cast<const T*>(state.program.weights) + panel.data + panel.count;
        gemm({.m = state.pitch, .n = panel.count, .k = panel.depth,
              .a = {state.slot(op.in + panel.in), state.pitch, false},
              .b = {weights, panel.count, true},
              .c = state.slot(op.out + panel.out), .c_pitch = state.pitch,
              .accumulate = op.addend == op.out, .tf32 = tf32_},
             dtype_of<T>, device);
    }

    void outer_product(const TileState<T>& state, const Product& op, const Panel& panel, const Device& device) const {
        const auto add = [&](const void* in, int depth, T* gradient) {
            gemm({.m = depth, .n = panel.count, .k = state.pitch,
                  .a = {in, state.pitch, true},
                  .b = {state.slot(op.out + panel.out), state.pitch, false},
                  .c = gradient, .c_pitch = depth, .accumulate = true, .tf32 = tf32_},
                 dtype_of<T>, device);
        };
        T* const gradient = state.partial_gradients + panel.data;
        add(ones_.get(), 1, gradient);
        if (panel.depth > 0) add(state.slot(op.in + panel.in), panel.depth, gradient + panel.count);
    }

    Resident resident_;
    std::shared_ptr<void> ones_;
    std::int64_t blocks_;
    bool tf32_;
};

}  // namespace

Tiling wide_tiling() {
    return {.name = "cuBLAS and stand-alone kernels",
            .variant = 0,
            .max_slots = std::numeric_limits<std::int32_t>::max(),
            .layout = Tiling::Layout::plain,
            .panel_width = 1024,
            .panel_granule = 1,
            .panel_minimum = 256,
            .workers = 1,
            .group_slots = 2048,
            .group_features = 1,
            .transpose_granule = 1,
            .features_across_lanes = false,
            .recompute = true};
}

std::unique_ptr<Executable> load_wide(Program program, const Usage& usage, const Device& device) {
    return with_type(usage.dtype, [&]<class T>() -> std::unique_ptr<Executable> {
        return std::make_unique<WideExecutable<T>>(std::move(program), usage.tf32, device);
    });
}

}  // namespace flowgpu::kernels::cuda
