// How CUDA runs the jobs of array/jobs.hpp.

#include <cub/block/block_reduce.cuh>

#include "kernels/array/elements.hpp"
#include "kernels/array/map.hpp"
#include "kernels/array/reduce.hpp"
#include "kernels/array/rotation.hpp"
#include "kernels/array/training.hpp"
#include "kernels/cuda/blas.hpp"
#include "kernels/cuda/executables.hpp"
#include "kernels/ode/phases.hpp"

namespace flowgpu::kernels::cuda {
namespace {

using kernels::perform;

template <Real T>
FLOWGPU_DEVICE void perform(const Map& job, std::int64_t i) {
    const auto read = [&](const Operand& operand) {
        return operand.data == nullptr
                   ? static_cast<T>(operand.constant)
                   : static_cast<const T*>(operand.data)[offset_of(job, operand, i)];
    };
    const T a = read(job.a);
    const T b = read(job.b);
    const T c = read(job.c);
    T& out = static_cast<T*>(job.out.data)[offset_of(job, job.out, i)];
    with_function<T>(job, [&](auto function) { out = function(a, b, c); });
}

template <Real T>
FLOWGPU_DEVICE void perform(const AdamUpdate& job, std::int64_t i) {
    if (const AdamRule<T> rule(job); rule.taken()) rule(i);
}

/// A short stretch is one thread's.
template <Real T>
FLOWGPU_DEVICE void perform(const Reduce& job, std::int64_t i) {
    with_reduction(job, [&](auto reduction) {
        static_cast<T*>(job.out)[i] = static_cast<T>(reduce_part<T>(job, reduction, i, 0, 1));
    });
}

constexpr int reduce_threads = 128;

/// A long one is a block's.
template <Real T>
__global__ void reduce_kernel(const __grid_constant__ Reduce job) {
    using BlockReduce = cub::BlockReduce<double, reduce_threads>;
    __shared__ typename BlockReduce::TempStorage storage;
    BlockReduce block(storage);
    with_reduction(job, [&](auto reduction) {
        for (std::int64_t i = blockIdx.x; i < job.size; i += gridDim.x) {
            const double result = block.Reduce(
                reduce_part<T>(job, reduction, i, threadIdx.x, reduce_threads), reduction);
            if (threadIdx.x == 0) static_cast<T*>(job.out)[i] = static_cast<T>(result);
            __syncthreads();  // before the storage is used again
        }
    });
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
        for (int i = static_cast<int>(threadIdx.x); i < count; i += static_cast<int>(blockDim.x))
            function(i);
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
void start(const Reduce& job, const Device& device) {
    if (job.chunk < reduce_threads) return start<T, Reduce>(job, device);
    launch_kernel(reduce_kernel<T>, {std::min<std::int64_t>(job.size, 1 << 16), reduce_threads},
                  device, job);
}

/// A row-major product is the column-major product of the transposes, in the other order.
template <Real T>
void start(const Matmul& job, const Device& device) {
    const auto factor = [](const Matmul::Factor& matrix, std::int64_t columns) {
        const bool row_major = matrix.column_stride == 1 && matrix.row_stride >= columns;
        return Gemm::Factor{matrix.data, row_major ? matrix.row_stride : matrix.column_stride,
                            !row_major, matrix.batch_stride};
    };
    gemm({.m = job.columns,
          .n = job.rows,
          .k = job.depth,
          .a = factor(job.b, job.columns),
          .b = factor(job.a, job.depth),
          .c = job.out,
          .c_pitch = job.columns,
          .batch = job.batch},
         dtype_of<T>, device);
}

template <Real T>
void start(const SortOrder& job, const Device& device) {
    sort_order(job, device);
}

template <Real T>
void start(const Rotation& job, const Device& device) {
    launch_kernel(rotation_kernel<T>, {1, std::min(round_up(job.n * job.n, warp_size), 512)},
                  device, job);
}

}  // namespace

void perform_job(const Job& job, DType dtype, const Device& device) {
    with_type(dtype, [&]<class T>() {
        std::visit([&](const auto& chosen) { start<T>(chosen, device); }, job);
    });
}

}  // namespace flowgpu::kernels::cuda
