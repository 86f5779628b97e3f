// Stands in for cuBLAS, and for the loader that opens it.

#include "kernels/cuda/blas.hpp"

#include <cublas_v2.h>

#include <map>
#include <string>

// NOLINTBEGIN(readability-identifier-naming)
struct cublasContext {
    cudaStream_t stream = nullptr;
};

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
    *handle = new cublasContext;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
    delete handle;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
    handle->stream = stream;
    return CUBLAS_STATUS_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)

namespace flowgpu::kernels::cuda {
namespace {

template <class T>
T element(const void* matrix, cublasOperation_t operation, std::int64_t pitch, std::int64_t start,
          int row, int column) {
    return static_cast<const T*>(
        matrix)[start + (operation == CUBLAS_OP_N ? row + column * pitch : column + row * pitch)];
}

cublasStatus_t batched_gemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                            int m, int n, int k, const void* alpha, const void* a,
                            cudaDataType type, int lda, long long stride_a, const void* b,
                            cudaDataType /*b_type*/, int ldb, long long stride_b, const void* beta,
                            void* c, cudaDataType /*c_type*/, int ldc, long long stride_c,
                            int batch, cublasComputeType_t /*mode*/,
                            cublasGemmAlgo_t /*algorithm*/) {
    if (lda < std::max(1, op_a == CUBLAS_OP_N ? m : k) ||
        ldb < std::max(1, op_b == CUBLAS_OP_N ? k : n) || ldc < std::max(1, m)) {
        return CUBLAS_STATUS_INVALID_VALUE;
    }
    with_type(type == CUDA_R_32F ? DType::float32 : DType::float64, [&]<class T>() {
        emulator::enqueue(handle->stream, [=, scale = *static_cast<const T*>(alpha),
                                           keep = *static_cast<const T*>(beta)] {
            for (std::int64_t i = 0; i < std::int64_t{batch} * m * n; ++i) {
                const int row = static_cast<int>(i % m);
                const int column = static_cast<int>(i / m % n);
                const std::int64_t matrix = i / m / n;
                T sum = 0;
                for (int j = 0; j < k; ++j) {
                    sum += element<T>(a, op_a, lda, matrix * stride_a, row, j) *
                           element<T>(b, op_b, ldb, matrix * stride_b, j, column);
                }
                T& out = static_cast<T*>(c)[matrix * stride_c + row + std::int64_t{column} * ldc];
                out = scale * sum + (keep == 0 ? 0 : keep * out);
            }
        });
    });
    return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

void* blas_function(const char* name) {
    static const std::map<std::string, void*> functions{
        {"cublasCreate_v2", reinterpret_cast<void*>(cublasCreate_v2)},
        {"cublasDestroy_v2", reinterpret_cast<void*>(cublasDestroy_v2)},
        {"cublasSetStream_v2", reinterpret_cast<void*>(cublasSetStream_v2)},
        {"cublasGemmStridedBatchedEx", reinterpret_cast<void*>(batched_gemm)}};
    return functions.at(name);
}

}  // namespace flowgpu::kernels::cuda
