#include "src/compiler/compile.hpp"

#include <cstdio>
#include <cstdlib>

namespace flowgpu::compiler {
namespace {

std::optional<kernels::Program> build(const kernels::Tiling& tiling, const kernels::Usage& usage,
                                      Gradients gradients, const Write& write) {
    Builder builder(tiling, gradients, usage.mixed);
    write(builder);
    return builder.finish();
}

Kernels resolved(Kernels kernels) {
    const char* const name = std::getenv("FLOWGPU_KERNELS");
    return kernels != Kernels::automatic || name == nullptr || *name == '\0' ? kernels
                                                                             : parse_kernels(name);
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

Specialised specialise(const kernels::Usage& usage, Gradients gradients, const Device& device,
                       const Write& write, const Vet& vet) {
    if (device.kind() == Device::Kind::cpu) return {};
    if (gradients == Gradients::all) return {nullptr, "it gives the gradient of the parameters"};
    const Kernels wanted = resolved(usage.kernels);
    if (wanted == Kernels::interpreter) return {nullptr, "the interpreter was asked for"};

    Specialised result;
    bool differs = false;
    try {
        result.executable =
            kernels::backend_of(device).specialise(emitter(usage, gradients, write), usage, device);
        const std::optional<std::string> difference = vet(*result.executable);
        if (!difference) return result;
        differs = true;
        result = {nullptr, "its specialised kernel differs from the CPU: " + *difference};
    } catch (const kernels::NotSpecialised& refusal) {
        result = {nullptr, refusal.what()};
    }
    if (wanted == Kernels::specialised)
        throw DeviceError("specialised kernels were asked for, but " + result.reason);
    if (differs)
        std::fprintf(stderr, "flowgpu: on %s the interpreter runs a program, since %s\n",
                     device.name().c_str(), result.reason.c_str());
    return result;
}

}  // namespace flowgpu::compiler
