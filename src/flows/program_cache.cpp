#include "src/flows/program_cache.hpp"

namespace flowgpu::flows {

using compiler::Gradients;

const ProgramCache::Entry& ProgramCache::get(int variant, Gradients gradients, std::int64_t rows,
                                             const Device& device) const {
    const bool few_rows =
        rows <= kernels::backend_of(device).few_rows(gradients == Gradients::all, device);
    Choices& choices = choices_[variant * 3 + static_cast<int>(gradients)];
    // Weights are packed on the flow's own stream, in order with the updates to them.
    const Device& home = parameters_->flat().device();
    const bool at_home = device.stream() == home.stream();
    const std::uint64_t version = parameters_->version();
    if (const Entry& warm = choices.entry(few_rows);
        (at_home ? warm.packed : warm.settled) == version)
        return warm;

    const std::scoped_lock lock(mutex_);
    Entry& entry = load(choices, variant, gradients, few_rows);
    if (entry.packed != version) {
        entry.executable->pack(parameters_->current(), home);
        entry.packed = version;
    }
    if (!at_home) {
        home.synchronize();
        entry.settled = version;
    }
    return entry;
}

ProgramCache::Entry& ProgramCache::load(Choices& choices, int variant, Gradients gradients,
                                        bool few_rows) const {
    const Device& home = parameters_->flat().device();
    const kernels::Usage usage = usage_for(gradients, few_rows);
    const compiler::Write write = writer_of(variant);
    const auto vet = [&](kernels::Executable& executable) -> std::optional<std::string> {
        executable.pack(parameters_->current(), home);
        return std::nullopt;
    };
    if (!choices.reason) {
        compiler::Specialised own = compiler::specialise(usage, gradients, home, write, vet);
        choices.reason = std::move(own.reason);
        choices.many_rows.name = "specialised kernel";
        choices.many_rows.executable = std::move(own.executable);
        choices.specialised = choices.many_rows.executable != nullptr;
    }
    Entry& entry = choices.entry(few_rows);
    if (entry.executable != nullptr) return entry;

    kernels::Program program = compiler::compile(usage, gradients, home, write);
    entry.name =
        program.tiling.name + (choices.reason->empty() ? "" : ", since " + *choices.reason);
    entry.executable = kernels::backend_of(home).load(std::move(program), usage, home);
    return entry;
}

kernels::Usage ProgramCache::usage_for(Gradients gradients, bool few_rows) const {
    kernels::Usage usage = usage_;
    usage.dtype = parameters_->flat().dtype();
    usage.gradients = gradients != Gradients::none;
    usage.few_rows = few_rows;
    return usage;
}

std::size_t ProgramCache::prepare(int variant, Gradients gradients) const {
    const Device& home = parameters_->flat().device();
    std::size_t bytes = 0;
    for (const int rows : {1, 1 << 20})
        bytes =
            std::max(bytes, get(variant, gradients, rows, home).executable->workspace_bytes(home));
    const std::scoped_lock lock(mutex_);
    home.synchronize();
    for (Choices& choices : choices_) {
        for (Entry* entry : {&choices.many_rows, &choices.few_rows})
            entry->settled = entry->packed.load();
    }
    return bytes;
}

kernels::generator::Generated ProgramCache::generate(int variant, Gradients gradients,
                                                     const kernels::generator::Target& target,
                                                     const std::string& name) const {
    const kernels::Usage usage = usage_for(gradients, false);
    return kernels::generator::generate(compiler::emitter(usage, gradients, writer_of(variant)),
                                        usage, target, name);
}

}  // namespace flowgpu::flows
