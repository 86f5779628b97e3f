#include <cublas_v2.h>

#include "flowgpu/error.hpp"
#include "kernels/cuda/blas.hpp"
#include "kernels/cuda/shared_library.hpp"

namespace flowgpu::kernels::cuda {

void* blas_function(const char* name) {
    return library_function<DeviceError>("this operation needs cuBLAS",
                                         message("libcublas.so.", CUBLAS_VER_MAJOR), name);
}

}  // namespace flowgpu::kernels::cuda
