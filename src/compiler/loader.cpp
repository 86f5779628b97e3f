#include "src/compiler/loader.hpp"

#include <cstdio>
#include <cstdlib>

#include "src/compiler/compile.hpp"

namespace flowgpu::compiler {
namespace {

Kernels resolved(Kernels kernels) {
    const char* const name = std::getenv("FLOWGPU_KERNELS");
    return kernels != Kernels::automatic || name == nullptr || *name == '\0' ? kernels
                                                                             : parse_kernels(name);
}

}  // namespace

Loaded load_specialised(const Subject& subject, const kernels::Weights& weights,
                        const Device& device) {
    if (device.kind() == Device::Kind::cpu) return {};
    if (subject.gradients == Gradients::all)
        return {nullptr, "it gives the gradient of the parameters"};
    kernels::Usage usage = subject.usage;
    const Kernels wanted = usage.kernels = resolved(usage.kernels);
    if (wanted == Kernels::interpreter) return {nullptr, "it was asked for"};

    std::string reason;
    std::optional<std::string> difference;
    try {
        kernels::Tiling tiling{};  // the last that is asked for is the one that is used
        const kernels::Emit emit = emitter(subject.usage, subject.gradients, subject.write);
        auto executable = kernels::backend_of(device).specialise(
            [&](const kernels::Tiling& asked) { return emit(tiling = asked); }, usage, device);
        executable->pack(weights, device);
        difference = find_difference(*executable, tiling, subject, device);
        if (!difference) return {std::move(executable), tiling.name};
        reason = "its specialised kernel differs from the CPU: " + *difference;
    } catch (const kernels::NotSpecialised& refusal) {
        reason = refusal.what();
    }
    if (wanted == Kernels::specialised && difference) throw WrongResults(device, *difference);
    if (wanted == Kernels::specialised)
        throw DeviceError("specialised kernels were asked for, but " + reason);
    if (difference)
        std::fprintf(stderr, "flowgpu: on %s the interpreter runs a program, since %s\n",
                     device.name().c_str(), reason.c_str());
    return {nullptr, reason};
}

Loaded load_interpreted(const Subject& subject, const kernels::Weights& weights,
                        const Device& device) {
    kernels::Program program = compile(subject.usage, subject.gradients, device, subject.write);
    const kernels::Tiling tiling = program.tiling;
    auto executable = kernels::backend_of(device).load(std::move(program), subject.usage, device);
    executable->pack(weights, device);
    if (device.kind() == Device::Kind::cuda) {
        if (const auto difference = find_difference(*executable, tiling, subject, device))
            throw WrongResults(device, *difference);
    }
    return {std::move(executable), tiling.name};
}

}  // namespace flowgpu::compiler
