#include <thrust/execution_policy.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>

#include <string>

#include "flowgpu/error.hpp"
#include "kernels/cuda/executables.hpp"

namespace flowgpu::kernels::cuda {

void sort_order(const SortOrder& job, const Device& device) {
    try {
        const auto policy = thrust::cuda::par_nosync.on(device.stream());
        thrust::sequence(policy, job.order, job.order + job.size);
        thrust::stable_sort_by_key(policy, job.keys, job.keys + job.size, job.order);
    } catch (const std::bad_alloc&) {
        throw MemoryError("cuda: cannot allocate memory to shuffle in");
    } catch (const std::runtime_error& error) {
        throw DeviceError(std::string("cuda: cannot shuffle: ") + error.what());
    }
}

}  // namespace flowgpu::kernels::cuda
