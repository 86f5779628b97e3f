// Stands in for this folder in a build without the CUDA toolkit.

#include "flowgpu/error.hpp"
#include "kernels/backend.hpp"

namespace flowgpu::kernels {

const Backend& cuda_backend() {
    throw DeviceError("cuda: this build of flowgpu was made without the CUDA toolkit");
}

}  // namespace flowgpu::kernels
