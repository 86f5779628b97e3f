#pragma once

#include <cstdint>

#include "flowgpu/device.hpp"
#include "flowgpu/dtype.hpp"

namespace flowgpu::kernels::cuda {

/// c (m x n) = a (m x k) b (k x n), column-major, for each matrix of a batch.
struct Gemm {
    struct Factor {
        const void* data;
        std::int64_t pitch;
        bool transposed;
        std::int64_t batch_stride = 0;
    };

    std::int64_t m, n, k;
    Factor a, b;
    void* c;
    std::int64_t c_pitch;
    bool accumulate = false;
    bool tf32 = false;
    std::int64_t batch = 1;
};

void gemm(const Gemm& product, DType dtype, const Device& device);

/// A function of cuBLAS. The library is opened on first use: it is half a gigabyte that most
/// flows never need. Throws DeviceError if it is missing.
void* blas_function(const char* name);

}  // namespace flowgpu::kernels::cuda
