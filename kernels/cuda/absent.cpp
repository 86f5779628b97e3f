// Stands in for this folder in a build without the CUDA toolkit.

#include "flowgpu/error.hpp"
#include "kernels/cuda/toolchain.hpp"

namespace flowgpu::kernels {

const Backend& cuda_backend() {
    throw DeviceError("cuda: this build of flowgpu was made without the CUDA toolkit");
}

cuda::Binary cuda::compile(const std::string& /*source*/, int /*architecture*/, bool /*lines*/) {
    throw NotSpecialised("this build of flowgpu was made without the CUDA toolkit");
}

}  // namespace flowgpu::kernels
