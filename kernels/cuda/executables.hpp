#pragma once

#include "kernels/backend.hpp"
#include "kernels/cuda/runtime.hpp"
#include "kernels/resident.hpp"

namespace flowgpu::kernels::cuda {

inline Resident make_resident(Program program, DType dtype, bool split, const Device& device) {
    return {std::move(program), dtype, split,
            [&](const void* data, std::size_t bytes) { return upload(data, bytes, device); }};
}

/// Calls `run(partials)` on `parts` cleared partial gradients, then adds them to `gradients`.
template <class Run>
void with_partial_gradients(const Resident& resident, std::int64_t parts, const Weights& gradients,
                            const Device& device, Run run) {
    const std::size_t bytes = parts * resident.gradient_bytes();
    if (bytes == 0) return run(nullptr);
    const std::shared_ptr<void> partials = allocate_on_stream(bytes, device);
    check(cudaMemsetAsync(partials.get(), 0, bytes, device.stream()), "clear gradients");
    run(partials.get());
    resident.unpack(partials.get(), parts, gradients, [&](const Unpack& job) {
        cuda_backend().perform(job, resident.dtype(), device);
    });
}

/// The whole program in one kernel, with each tile in shared memory.
std::vector<Tiling> fused_tilings(const Usage& usage, const Device& device);
std::unique_ptr<Executable> load_fused(Program program, const Usage& usage, const Device& device);

/// The whole program in a kernel that is generated for it. Throws NotSpecialised.
std::unique_ptr<Executable> load_specialised(const Emit& emit, const Usage& usage,
                                             const Device& device);

/// An ODE solve in one kernel. It takes the fused tilings, and keeps a tile that outgrows shared
/// memory in global memory.
std::unique_ptr<Executable> load_solver(Program program, const Usage& usage, const Device& device);

/// For programs that outgrow shared memory: a kernel for each operation, and cuBLAS for products.
Tiling wide_tiling();
std::unique_ptr<Executable> load_wide(Program program, const Usage& usage, const Device& device);

void sort_order(const SortOrder& job, const Device& device);
void perform_job(const Job& job, DType dtype, const Device& device);

}  // namespace flowgpu::kernels::cuda
