// Before CUDA 12.8, only the driver can load machine code that was made at run time.

#include <cuda.h>

#include "kernels/cuda/runtime.hpp"
#include "kernels/cuda/shared_library.hpp"
#include "kernels/cuda/toolchain.hpp"
#include "kernels/generator/generator.hpp"

namespace flowgpu::kernels::cuda {
namespace {

#define DRIVER(name) find<decltype(name)>(#name)

template <class Function>
Function* find(const char* name) {
    return reinterpret_cast<Function*>(
        library_function<NotSpecialised>("the driver cannot load it", "libcuda.so.1", name));
}

template <class ErrorType>
void check_driver(CUresult status, const char* action) {
    if (status == CUDA_SUCCESS) return;
    const char* cause = "unknown error";
    DRIVER(cuGetErrorString)(status, &cause);
    throw ErrorType(
        message("cuda: cannot ", action, ": ", cause == nullptr ? "unknown error" : cause));
}

}  // namespace

Launcher load_kernel(const std::string& image, int shared_bytes, const Device& device) {
    // A library belongs to no context, so it serves whichever the caller's stream has.
    CUlibrary library = nullptr;
    CUkernel kernel = nullptr;
    CUdevice card = 0;
    const auto loading = [](CUresult status) {
        check_driver<NotSpecialised>(status, "load the kernel");
    };
    loading(DRIVER(cuLibraryLoadData)(&library, image.data(), nullptr, nullptr, 0, nullptr, nullptr,
                                      0));
    loading(DRIVER(cuLibraryGetKernel)(&kernel, library, generator::kernel_name));
    loading(DRIVER(cuDeviceGet)(&card, device.index()));
    loading(DRIVER(cuKernelSetAttribute)(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                         shared_bytes, kernel, card));
    return [kernel, start = DRIVER(cuLaunchKernel), current_context = DRIVER(cuCtxGetCurrent)](
               const Grid& grid, const Device& where, const Launch& launch, const Word* stream) {
        // Unlike the runtime, the driver gives a new thread no context.
        CUcontext context = nullptr;
        current_context(&context);
        if (context == nullptr) check(cudaSetDevice(where.index()), "select the device");
        void* arguments[] = {const_cast<Launch*>(&launch), static_cast<void*>(&stream)};
        check_driver<DeviceError>(
            start(reinterpret_cast<CUfunction>(kernel), grid.blocks, 1, 1, grid.threads, 1, 1,
                  grid.shared_bytes, where.stream(), arguments, nullptr),
            "launch a kernel");
    };
}

}  // namespace flowgpu::kernels::cuda
