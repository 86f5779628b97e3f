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

}  // namespace flowgpu::compiler
