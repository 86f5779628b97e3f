#include "bench/micro/micro.hpp"
#include "kernels/cuda/ptx.cuh"
#include "kernels/cuda/runtime.hpp"

namespace flowgpu::micro {
namespace {

constexpr int rounds = 4096;

/// A round is 8 products of 16 x 8 x 8 in TF32, or 8 of 8 x 8 x 4 in float64.
template <class T>
__global__ void multiply_kernel(T* out) {
    const T one = *out;
    T sums[8][4] = {};
    for (int round = 0; round < rounds; ++round) {
        if constexpr (sizeof(T) == 4) {
            FLOWGPU_UNROLL
            for (T(&sum)[4] : sums) kernels::ptx::mma_tf32(sum, {one, one, one, one}, {one, one});
        } else {
            kernels::ptx::mma_f64(reinterpret_cast<T(&)[2][4]>(sums[0]),
                                  {{one, one, one, one}, {one, one, one, one}}, {one, one});
        }
        if (round > 0) continue;
        // Sums that differ cannot be merged by the compiler.
        FLOWGPU_UNROLL
        for (int i = 0; i < 32; ++i) sums[i / 4][i % 4] += static_cast<T>(i);
    }
    T total = 0;
    FLOWGPU_UNROLL
    for (int i = 0; i < 32; ++i) total += sums[i / 4][i % 4];
    if (total < 0) *out = total;
}

}  // namespace

Work tensor_core_ceiling(DType dtype, const Device& device) {
    using namespace kernels::cuda;
    const Grid grid{std::int64_t{8} * attribute(cudaDevAttrMultiProcessorCount, device), 256};
    const double each = dtype == DType::float32 ? 16 * 8 * 8 / 3.0 : 8 * 8 * 4;
    return {[=, out = Tensor::full({1}, 1, dtype, device)] {
                with_type(dtype, [&]<class T>() {
                    launch_kernel(multiply_kernel<T>, grid, device, out.mutable_data<T>());
                });
            },
            2 * each * 8 * rounds * static_cast<double>(grid.blocks) * grid.threads / warp_size};
}

}  // namespace flowgpu::micro
