#include "kernels/cuda/block_executable.cuh"
#include "kernels/ode/solve.hpp"

namespace flowgpu::kernels::cuda {
namespace {

/// Each block solves an even share of the rows. With `overflow`, its tile lies there.
template <Real T, bool Gradients>
__global__ void __launch_bounds__(is_single<T> && !Gradients ? 384 : 256, 1)
    solver_kernel(const ProgramView program, const __grid_constant__ Launch launch,
                  const __grid_constant__ Solver solver, T* partial_gradients, T* overflow,
                  bool tf32) {
    const std::int64_t block = blockIdx.x;
    T* const scratch = overflow == nullptr ? static_cast<T*>(ptx::shared_memory())
                                           : overflow + block * program.slots * tile_pitch<T>;
    if (partial_gradients != nullptr) partial_gradients += block * program.gradient_size;
    const std::int64_t first = launch.rows * block / gridDim.x;
    const BlockTile<T> tile{
        {{program, &launch, scratch, partial_gradients, first, tile_rows, tile_pitch<T>},
         tile_rows,
         static_cast<int>(threadIdx.x),
         static_cast<int>(blockDim.x)},
        tf32};
    solve<Gradients>(tile, solver, static_cast<int>(launch.rows * (block + 1) / gridDim.x - first));
}

template <Real T>
class SolverExecutable final : public BlockExecutable<T> {
public:
    SolverExecutable(Program program, bool tf32, const Device& device)
        : BlockExecutable<T>(std::move(program), device),
          solver_(this->resident().program().solver.value_or(Solver{})),
          kernel_(solver_.backward ? solver_kernel<T, true> : solver_kernel<T, false>),
          fits_(this->scratch_bytes() <= static_cast<std::size_t>(attribute(
                                             cudaDevAttrMaxSharedMemoryPerBlockOptin, device))),
          grid_(this->fill_device(kernel_, fits_ ? this->scratch_bytes() : 0, device)),
          tf32_(tf32) {}

    void run(const Launch& launch, const Device& device) const override {
        this->run_blocks(grid_, launch, device, [&](const Grid& grid, T* partials) {
            const std::shared_ptr<void> overflow =
                fits_ ? nullptr : allocate_on_stream(grid.blocks * this->scratch_bytes(), device);
            launch_kernel(kernel_, grid, device, this->resident().view(), launch, solver_, partials,
                          static_cast<T*>(overflow.get()), tf32_);
        });
    }

private:
    Solver solver_;
    void (*kernel_)(ProgramView, Launch, Solver, T*, T*, bool);
    bool fits_;
    Grid grid_;
    bool tf32_;
};

}  // namespace

std::unique_ptr<Executable> load_solver(Program program, const Usage& usage, const Device& device) {
    return with_type(usage.dtype, [&]<class T>() -> std::unique_ptr<Executable> {
        return std::make_unique<SolverExecutable<T>>(std::move(program), usage.tf32, device);
    });
}

}  // namespace flowgpu::kernels::cuda
