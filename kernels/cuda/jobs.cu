// How CUDA runs the jobs of array/jobs.hpp.

#include "kernels/array/elements.hpp"
#include "kernels/array/rotation.hpp"
#include "kernels/array/training.hpp"
#include "kernels/cuda/blas.hpp"
#include "kernels/cuda/executables.hpp"
#include "kernels/cuda/map.cuh"
#include "kernels/cuda/reduce.cuh"
#include "kernels/ode/phases.hpp"

namespace flowgpu::kernels::cuda {
namespace {

template <class T, class JobType>
__global__ void element_kernel(const __grid_constant__ JobType job) {
    across_grid(job.size, 1, [&](std::int64_t i) { perform<T>(job, i); });
}

/// A thread converts one piece of floats, which is two of doubles.
template <Real T>
__global__ void convert_kernel(const __grid_constant__ Convert job) {
    using From = std::conditional_t<is_single<T>, double, float>;
    constexpr int count = piece_size<float>;
    across_grid(job.size, count, [&](std::int64_t first) {
        const std::int64_t left = job.size - first;
        Piece<From> in[count / piece_size<From>];
        Piece<T> out[count / piece_size<T>];
        FLOWGPU_UNROLL
        for (int j = 0; j < count; j += piece_size<From>)
            in[j / piece_size<From>] =
                load_piece(static_cast<const From*>(job.in) + first + j, left - j);
        FLOWGPU_UNROLL
        for (int j = 0; j < count; ++j) {
            out[j / piece_size<T>].at[j % piece_size<T>] =
                static_cast<T>(in[j / piece_size<From>].at[j % piece_size<From>]);
        }
        FLOWGPU_UNROLL
        for (int j = 0; j < count; j += piece_size<T>)
            store_piece(static_cast<T*>(job.out) + first + j, left - j, out[j / piece_size<T>]);
    });
}

template <Real T>
__global__ void adam_kernel(const __grid_constant__ AdamUpdate job) {
    if (!AdamRule<T>(job).taken()) return;
    across_grid(job.size, piece_size<T>, [&](std::int64_t first) {
        const std::int64_t left = job.size - first;
        const auto at = [&](void* array) { return static_cast<T*>(array) + first; };
        Piece<T> parameters = load_piece(at(job.parameters), left);
        Piece<T> mean = load_piece(at(job.mean), left);
        Piece<T> variance = load_piece(at(job.variance), left);
        const Piece<T> gradient = load_piece(static_cast<const T*>(job.gradient) + first, left);
        AdamUpdate in_registers = job;
        in_registers.parameters = parameters.at;
        in_registers.mean = mean.at;
        in_registers.variance = variance.at;
        in_registers.gradient = gradient.at;
        const AdamRule<T> rule(in_registers);
        FLOWGPU_UNROLL
        for (int j = 0; j < piece_size<T>; ++j) rule(j);
        store_piece(at(job.parameters), left, parameters);
        store_piece(at(job.mean), left, mean);
        store_piece(at(job.variance), left, variance);
    });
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

template <class T, class JobType>
void start(const JobType& job, const Device& device) {
    if (job.size > 0) launch_kernel(element_kernel<T, JobType>, grid_for(job.size), device, job);
}

template <Real T>
void start(const Map& job, const Device& device) {
    if (job.size > 0) start_map<T>(job, device);
}

template <Real T>
void start(const Reduce& job, const Device& device) {
    if (job.size > 0) start_reduce<T>(job, device);
}

template <Real T>
void start(const Convert& job, const Device& device) {
    launch_kernel(convert_kernel<T>, grid_for_pieces<float>(job.size), device, job);
}

template <Real T>
void start(const AdamUpdate& job, const Device& device) {
    launch_kernel(adam_kernel<T>, grid_for_pieces<T>(job.size), device, job);
}

/// Where one index serves lines of whole pieces, the pieces are the elements.
template <Real T>
void start(const Gather& job, const Device& device) {
    if (!job.shared_index || job.axis.inner % piece_size<T> != 0 || !starts_a_piece(job.taken) ||
        !starts_a_piece(job.whole))
        return start<T, Gather>(job, device);
    Gather of_pieces = job;
    of_pieces.axis.inner /= piece_size<T>;
    of_pieces.size /= piece_size<T>;
    start<Piece<T>, Gather>(of_pieces, device);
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
