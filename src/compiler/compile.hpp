#pragma once

#include "kernels/backend.hpp"
#include "src/compiler/builder.hpp"

namespace flowgpu::compiler {

using Write = std::function<void(Builder&)>;

/// The program that `write` emits, under the device's first tiling that it fits.
kernels::Program compile(const kernels::Usage& usage, Gradients gradients, const Device& device,
                         const Write& write);

/// The same under whichever tiling a generator asks for.
kernels::Emit emitter(const kernels::Usage& usage, Gradients gradients, Write write);

struct Specialised {
    std::unique_ptr<kernels::Executable> executable;  ///< or null, where the interpreter must run
    std::string reason;                               ///< why it must
};

/// Readies a kernel for its first run, and returns how its results differ from the CPU's, if they
/// do.
using Vet = std::function<std::optional<std::string>(kernels::Executable&)>;

/// A kernel of the program's own, if `usage.kernels` allows one, there can be one, and it passes
/// `vet`. One that does not pass is reported on standard error. Throws DeviceError where the
/// interpreter may not take its place.
Specialised specialise(const kernels::Usage& usage, Gradients gradients, const Device& device,
                       const Write& write, const Vet& vet);

}  // namespace flowgpu::compiler
