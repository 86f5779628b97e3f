#pragma once

// Brings a program onto a device, packs its weights, and on a GPU compares it with the CPU.

#include "src/compiler/self_check.hpp"

namespace flowgpu::compiler {

struct Loaded {
    std::unique_ptr<kernels::Executable> executable;
    std::string text;  ///< what it is, or why there is none
};

/// A kernel of the program's own, if the usage allows one, there can be one, and it agrees with the
/// CPU. One that does not is reported on standard error. Throws DeviceError where the interpreter
/// may not take its place. On the CPU there is none, and no text.
Loaded load_specialised(const Subject& subject, const kernels::Weights& weights,
                        const Device& device);

/// Throws WrongResults.
Loaded load_interpreted(const Subject& subject, const kernels::Weights& weights,
                        const Device& device);

}  // namespace flowgpu::compiler
