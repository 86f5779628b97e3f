#include <cublas_v2.h>
#include <dlfcn.h>

#include "flowgpu/error.hpp"
#include "kernels/cuda/blas.hpp"
#include "kernels/message.hpp"

namespace flowgpu::kernels::cuda {

void* blas_function(const char* name) {
    const std::string file = message("libcublas.so.", CUBLAS_VER_MAJOR);
    void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr)
        library = dlopen((FLOWGPU_CUDA_LIBRARY_DIR "/" + file).c_str(), RTLD_NOW | RTLD_LOCAL);
    void* const function = library == nullptr ? nullptr : dlsym(library, name);
    if (function == nullptr) throw DeviceError(message("this operation needs cuBLAS: ", dlerror()));
    return function;
}

}  // namespace flowgpu::kernels::cuda
