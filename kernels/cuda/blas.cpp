#include "kernels/cuda/blas.hpp"

#include <cublas_v2.h>

#include <limits>
#include <map>
#include <memory>

#include "flowgpu/error.hpp"
#include "kernels/message.hpp"

namespace flowgpu::kernels::cuda {
namespace {

// Spelled out, because the header overloads this name.
using GemmFunction = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,
                                    int, const void*, const void*, cudaDataType, int, long long,
                                    const void*, cudaDataType, int, long long, const void*, void*,
                                    cudaDataType, int, long long, int, cublasComputeType_t,
                                    cublasGemmAlgo_t);

struct Library {
    template <class Function>
    static Function* find(const char* name) {
        return reinterpret_cast<Function*>(blas_function(name));
    }

    decltype(cublasCreate_v2)* create = find<decltype(cublasCreate_v2)>("cublasCreate_v2");
    decltype(cublasDestroy_v2)* destroy = find<decltype(cublasDestroy_v2)>("cublasDestroy_v2");
    decltype(cublasSetStream_v2)* set_stream =
        find<decltype(cublasSetStream_v2)>("cublasSetStream_v2");
    GemmFunction* gemm = find<GemmFunction>("cublasGemmStridedBatchedEx");
};

const Library& library() {
    static const Library functions;
    return functions;
}

void check(cublasStatus_t status) {
    if (status == CUBLAS_STATUS_ALLOC_FAILED) throw MemoryError("cuBLAS: out of memory");
    if (status != CUBLAS_STATUS_SUCCESS)
        throw DeviceError(message("cuBLAS: failed with status ", static_cast<int>(status)));
}

/// A handle remembers its stream, so each thread has its own.
cublasHandle_t handle_for(const Device& device) {
    thread_local std::map<int, std::shared_ptr<cublasContext>> handles;
    std::shared_ptr<cublasContext>& handle = handles[device.index()];
    if (handle == nullptr) {
        cublasHandle_t created = nullptr;
        check(library().create(&created));
        handle.reset(created, library().destroy);
    }
    check(library().set_stream(handle.get(), device.stream()));
    return handle.get();
}

int narrow(std::int64_t size) {
    if (size > std::numeric_limits<int>::max())
        throw ShapeError(message("cuBLAS cannot take a matrix side of ", size));
    return static_cast<int>(size);
}

}  // namespace

void gemm(const Gemm& product, DType dtype, const Device& device) {
    with_type(dtype, [&]<class T>() {
        const bool single = dtype == DType::float32;
        const cudaDataType type = single ? CUDA_R_32F : CUDA_R_64F;
        const cublasComputeType_t single_mode =
            product.tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
        const T alpha = 1;
        const T beta = product.accumulate ? 1 : 0;
        const auto& [m, n, k, a, b, c, c_pitch, accumulate, tf32, batch] = product;
        check(library().gemm(handle_for(device), a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N,
                             b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N, narrow(m), narrow(n),
                             narrow(k), &alpha, a.data, type, narrow(a.pitch), a.batch_stride,
                             b.data, type, narrow(b.pitch), b.batch_stride, &beta, c, type,
                             narrow(c_pitch), c_pitch * n, narrow(batch),
                             single ? single_mode : CUBLAS_COMPUTE_64F, CUBLAS_GEMM_DEFAULT));
    });
}

}  // namespace flowgpu::kernels::cuda
