#include "src/compiler/compile.hpp"

namespace flowgpu::compiler {
namespace {

std::optional<kernels::Program> build(const kernels::Tiling& tiling, const kernels::Usage& usage,
                                      Gradients gradients, const Write& write) {
    Builder builder(tiling, gradients, usage.mixed);
    write(builder);
    return builder.finish();
}

}  // namespace

// NOLINTBEGIN(bugprone-unchecked-optional-access): a last tiling, or a generator's, fits all
kernels::Program compile(const kernels::Usage& usage, Gradients gradients, const Device& device,
                         const Write& write) {
    std::optional<kernels::Program> program;
    for (const kernels::Tiling& tiling : kernels::backend_of(device).tilings(usage, device)) {
        program = build(tiling, usage, gradients, write);
        if (program) break;
    }
    return std::move(program).value();
}

kernels::Emit emitter(const kernels::Usage& usage, Gradients gradients, Write write) {
    return [=, write = std::move(write)](const kernels::Tiling& tiling) {
        return build(tiling, usage, gradients, write).value();
    };
}
// NOLINTEND(bugprone-unchecked-optional-access)

}  // namespace flowgpu::compiler
