#pragma once

// The compiler and the loader of generated kernels. The tests' emulator has a stand-in for each.
// All throw NotSpecialised.

#include <functional>
#include <string>

#include "kernels/backend.hpp"
#include "kernels/warp/packing.hpp"

namespace flowgpu::kernels::cuda {

struct Binary {
    std::string image;
    std::string log;  ///< with the registers and spills
};

/// The compiler with its options. Two of one name make the same machine code.
std::string compiler_name();
/// `architecture` is a compute capability, such as 90. It needs no GPU. With `lines`, profilers can
/// tell where in the source each instruction comes from.
Binary compile(const std::string& source, int architecture, bool lines = false);

struct Grid;
using Launcher = std::function<void(const Grid&, const Device&, const Launch&, const Word* stream)>;

/// The kernel stays loaded until the process ends, since a graph may still hold it.
Launcher load_kernel(const std::string& image, int shared_bytes, const Device& device);

}  // namespace flowgpu::kernels::cuda
