#include <limits>
#include <span>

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

    [[nodiscard]] FLOWGPU_DEVICE GridTile<float> narrow() const {
        return {{this->narrow_state(), this->rows, this->thread, this->threads}};
    }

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
__global__ void __launch_bounds__(256, 1)
    operation_kernel(TileState<T> state, const __grid_constant__ Launch launch, int index) {
    state.launch = &launch;
    const GridTile<T> tile{{state, state.pitch,
                            static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x),
                            static_cast<int>(gridDim.x * blockDim.x)}};
    execute<Repertoire{true, true}>(tile, state.program.ops[index]);
}

template <Real T>
class WideExecutable final : public Executable {
public:
    WideExecutable(Program program, bool tf32, const Device& device)
        : resident_(make_resident(std::move(program), dtype_of<T>, false, device)),
          ones_{
              upload(std::vector<double>(most_rows, 1).data(), most_rows * sizeof(double), device),
              upload(std::vector<float>(most_rows, 1).data(), most_rows * sizeof(float), device)},
          blocks_(std::int64_t{4} * attribute(cudaDevAttrMultiProcessorCount, device)),
          tf32_(tf32) {}

    void pack(const Weights& weights, const Device& device) override {
        resident_.pack(weights,
                       [&](const Pack& job) { cuda_backend().perform(job, dtype_of<T>, device); });
    }

    void run(const Launch& launch, const Device& device) const override {
        if (launch.rows == 0) return;
        const CurrentDevice current(device.index());
        const std::int64_t chunk =
            std::min(chunk_rows(), round_up<std::int64_t>(launch.rows, warp_size));
        const std::shared_ptr<void> own =
            launch.workspace == nullptr ? allocate_on_stream(chunk * row_bytes(), device) : nullptr;
        void* const scratch =
            own != nullptr ? own.get() : callers_workspace(launch, chunk * row_bytes());
        with_partial_gradients(resident_, 1, launch.gradients, device, [&](void* partials) {
            for (std::int64_t first = 0; first < launch.rows; first += chunk) {
                const int valid = static_cast<int>(std::min(chunk, launch.rows - first));
                run_chunk({resident_.view(), nullptr, static_cast<T*>(scratch),
                           static_cast<T*>(partials), first, valid, round_up(valid, warp_size)},
                          launch, device);
            }
        });
    }

    [[nodiscard]] std::size_t workspace_bytes(const Device& /*device*/) const override {
        return chunk_rows() * row_bytes() + workspace_alignment;
    }

private:
    static constexpr int most_rows = 16384;

    [[nodiscard]] std::int64_t row_bytes() const {
        return resident_.program().slots * std::int64_t{sizeof(T)};
    }
    /// As many as fit in 48 MB.
    [[nodiscard]] std::int64_t chunk_rows() const {
        return std::clamp<std::int64_t>((48 << 20) / row_bytes() / warp_size * warp_size, warp_size,
                                        most_rows);
    }

    void run_chunk(const TileState<T>& state, const Launch& launch, const Device& device) const {
        const Program& program = resident_.program();
        for (int index = 0; index < std::ssize(program.ops); ++index) {
            const Op& op = program.ops[index];
            if (op.code == Code::repeat &&
                !all_done(state.slot(op.repeat.done), state.pitch, device))
                index = op.repeat.target;
            if (op.code == Code::product || op.code == Code::outer_product) {
                op.narrow ? multiply(state.narrow_state(), state.pitch, op, device)
                          : multiply(state, state.pitch, op, device);
            }
            if (op.code != Code::outer_product)
                launch_kernel(operation_kernel<T>, {blocks_, 256}, device, state, launch, index);
        }
    }

    static bool all_done(const T* flags, int rows, const Device& device) {
        std::vector<T> host(rows);
        cuda_backend().copy(host.data(), flags, rows * sizeof(T), device);
        cuda_backend().synchronize(device);
        return std::ranges::count(host, 0) == 0;
    }

    /// In cuBLAS's column-major terms a run of slots is a rows x count matrix.
    template <Real U>
    void multiply(const TileState<U>& state, int rows, const Op& op, const Device& device) const {
        const Product& product = op.product;
        for (const Panel& panel :
             std::span(resident_.program().panels).subspan(product.first_panel, product.panels)) {
            U* const in = state.slot(product.in + panel.in);
            U* const out = state.slot(product.out + panel.out);
            const auto add_outer_product = [&](const Gemm::Factor& inputs, int depth, U* gradient) {
                gemm({depth,
                      panel.count,
                      rows,
                      inputs,
                      {out, state.pitch, false},
                      gradient,
                      depth,
                      true,
                      tf32_},
                     dtype_of<U>, device);
            };
            if (op.code == Code::outer_product) {
                U* const gradient = state.partial_gradients + panel.data;
                add_outer_product({ones_[is_single<U> ? 1 : 0].get(), rows, true}, 1, gradient);
                if (panel.depth > 0)
                    add_outer_product({in, state.pitch, true}, panel.depth, gradient + panel.count);
            } else if (panel.depth > 0) {
                const U* weights =
                    static_cast<const U*>(state.program.weights) + panel.data + panel.count;
                gemm({rows,
                      panel.count,
                      panel.depth,
                      {in, state.pitch, false},
                      {weights, panel.count, true},
                      out,
                      state.pitch,
                      product.addend == product.out,
                      tf32_},
                     dtype_of<U>, device);
            }
        }
    }

    Resident resident_;
    std::array<std::shared_ptr<void>, 2> ones_;  ///< in float64 and float32
    std::int64_t blocks_;
    bool tf32_;
};

}  // namespace

Tiling wide_tiling() {
    return {.name = "interpreter with cuBLAS",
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
