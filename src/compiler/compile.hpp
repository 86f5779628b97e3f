#pragma once

#include "kernels/backend.hpp"
#include "src/compiler/builder.hpp"

namespace flowgpu::compiler {

/// The program that `write` emits, under the device's first tiling that it fits.
inline kernels::Program compile(const kernels::Usage& usage, Gradients gradients,
                                const Device& device, const std::function<void(Builder&)>& write) {
    std::optional<kernels::Program> program;
    for (const kernels::Tiling& tiling : kernels::backend_of(device).tilings(usage, device)) {
        Builder builder(tiling, gradients, usage.mixed);
        write(builder);
        program = builder.finish();
        if (program) break;
    }
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the last tiling fits all
    return std::move(program).value();
}

}  // namespace flowgpu::compiler
