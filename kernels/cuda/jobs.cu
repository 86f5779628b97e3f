// How CUDA runs the jobs of array/jobs.hpp.

#include "kernels/array/elements.hpp"
#include "kernels/array/map.hpp"
#include "kernels/array/rotation.hpp"
#include "kernels/cuda/executables.hpp"

namespace flowgpu::kernels::cuda {
namespace {

using kernels::perform;

template <Real T>
FLOWGPU_DEVICE void perform(const Map& job, std::int64_t i) {
    const auto read = [&](const Operand& operand) {
        return operand.data == nullptr ? static_cast<T>(operand.constant)
                                       : static_cast<const T*>(operand.data)[offset_of(job, operand, i)];
    };
    const T a = read(job.a);
    const T b = read(job.b);
    const T c = read(job.c);
    T& out = static_cast<T*>(job.out.data)[offset_of(job, job.out, i)];
    with_function<T>(job, [&](auto function) { out = function(a, b, c); });
}

template <Real T, class JobType>
__global__ void element_kernel(const __grid_constant__ JobType job) {
    for (std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < job.size;
         i += std::int64_t{gridDim.x} * blockDim.x) {
        perform<T>(job, i);
    }
}

struct WholeBlock {
    template <class Function>
    FLOWGPU_DEVICE void for_each(int count, Function function) const {
        for (int i = static_cast<int>(threadIdx.x); i < count; i += static_cast<int>(blockDim.x)) function(i);
        __syncthreads();
    }
};

template <Real T>
__global__ void rotation_kernel(const Rotation job) {
    perform_together<T>(job, WholeBlock{});
}

template <Real T, class JobType>
void start(const JobType& job, const Device& device) {
    if (job.size > 0) launch_kernel(element_kernel<T, JobType>, grid_for(job.size), device, job);
}

template <Real T>
void start(const Rotation& job, const Device& device) {
    launch_kernel(rotation_kernel<T>, {1, std::min(round_up(job.n * job.n, warp_size), 512)}, device, job);
}

}  // namespace

void perform_job(const Job& job, DType dtype, const Device& device) {
    with_type(dtype, [&]<class T>() { std::visit([&](const auto& chosen) { start<T>(chosen, device); }, job); });
}

}  // namespace flowgpu::kernels::cuda
