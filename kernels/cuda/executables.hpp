#pragma once

#include "kernels/backend.hpp"
#include "kernels/cuda/runtime.hpp"

namespace flowgpu::kernels::cuda {

/// A program, with a copy of it in the device's memory.
class Resident {
public:
    /// Each packed weight takes `weight_bytes`.
    Resident(Program program, std::size_t weight_bytes, const Device& device)
        : program_(std::move(program)),
          ops_(upload(program_.ops, device)),
          panels_(upload(program_.panels, device)),
          tables_(upload(program_.tables, device)),
          weight_sources_(upload(program_.weights, device)),
          gradient_sources_(upload(program_.gradients, device)),
          packed_(allocate_lasting(program_.weights.size() * weight_bytes)) {}

    [[nodiscard]] const Program& program() const { return program_; }

    [[nodiscard]] ProgramView view() const {
        return {static_cast<const Op*>(ops_.get()),
                static_cast<const Panel*>(panels_.get()),
                static_cast<const std::int32_t*>(tables_.get()),
                packed_.get(),
                static_cast<std::int32_t>(program_.ops.size()),
                program_.slots,
                program_.tiling.fold,
                std::ssize(program_.gradients)};
    }

    [[nodiscard]] Pack pack_job(const Weights& weights) const {
        return {packed_.get(), static_cast<const Source*>(weight_sources_.get()), weights, std::ssize(program_.weights)};
    }

    /// Calls `run(partials)` on `parts` cleared partial gradients, then adds them to `gradients`.
    template <class Run>
    void with_partial_gradients(std::int64_t parts, const Weights& gradients, DType dtype, const Device& device, Run run) const {
        const std::int64_t size = std::ssize(program_.gradients);
        if (size == 0) return run(nullptr);
        const std::size_t bytes = parts * size * size_of(dtype);
        const std::shared_ptr<void> partials = allocate_on_stream(bytes, device);
        check(cudaMemsetAsync(partials.get(), 0, bytes, device.stream()), "clear gradients");
        run(partials.get());
        cuda_backend().perform(Unpack{partials.get(), static_cast<int>(parts), size,
                                      static_cast<const Source*>(gradient_sources_.get()), gradients, size},
                               dtype, device);
    }

private:
    Program program_;
    std::shared_ptr<void> ops_, panels_, tables_, weight_sources_, gradient_sources_, packed_;
};

/// The whole program in one kernel, with each tile in shared memory.
std::vector<Tiling> fused_tilings(const Usage& usage, const Device& device);
std::unique_ptr<Executable> load_fused(Program program, const Usage& usage, const Device& device);

/// An ODE solve in one kernel. It takes the fused tilings, and keeps a tile that outgrows shared
/// memory in global memory.
std::unique_ptr<Executable> load_solver(Program program, const Usage& usage, const Device& device);

/// For programs that outgrow shared memory: a kernel for each operation, and cuBLAS for products.
Tiling wide_tiling();
std::unique_ptr<Executable> load_wide(Program program, const Usage& usage, const Device& device);

void sort_order(const SortOrder& job, const Device& device);
void perform_job(const Job& job, DType dtype, const Device& device);

}  // namespace flowgpu::kernels::cuda
