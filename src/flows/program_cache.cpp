#include "src/flows/program_cache.hpp"

#include "src/compiler/compile.hpp"

namespace flowgpu::flows {

using compiler::Gradients;

const ProgramCache::Entry& ProgramCache::get(int variant, Gradients gradients, std::int64_t rows,
                                             const Device& device) const {
    const bool few_rows =
        rows <= kernels::backend_of(device).few_rows(gradients == Gradients::all, device);
    Choices& choices = choices_of(variant, gradients);
    // Weights are packed on the flow's own stream, in order with the updates to them.
    const Device& home = parameters_->flat().device();
    const bool at_home = device.stream() == home.stream();
    const std::uint64_t version = parameters_->version();
    if (const Entry& warm = choices.entry(few_rows);
        (at_home ? warm.packed : warm.settled) == version)
        return warm;

    const std::scoped_lock lock(choices.mutex);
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
    const compiler::Subject subject = subject_of(variant, gradients, few_rows);
    const auto fill = [&](Entry& entry, compiler::Loaded loaded) {
        entry.executable = std::move(loaded.executable);
        entry.name = std::move(loaded.text);
        entry.packed = parameters_->version();
    };
    if (!choices.tried) {
        compiler::Loaded own = compiler::load_specialised(subject, parameters_->current(), home);
        choices.tried = true;
        choices.specialised = own.executable != nullptr;
        if (choices.specialised) {
            fill(choices.many_rows, std::move(own));
        } else {
            choices.reason = own.text;
        }
    }
    Entry& entry = choices.entry(few_rows);
    if (entry.executable == nullptr) {
        compiler::Loaded loaded = compiler::load_interpreted(subject, parameters_->current(), home);
        if (!choices.reason.empty()) loaded.text += ", since " + choices.reason;
        fill(entry, std::move(loaded));
    }
    return entry;
}

compiler::Subject ProgramCache::subject_of(int variant, Gradients gradients, bool few_rows) const {
    const auto of_variant = [variant](const Writer& writer) -> compiler::Write {
        if (!writer) return {};
        return [&writer, variant](compiler::Builder& builder) { writer(builder, variant); };
    };
    kernels::Usage usage = usage_;
    usage.dtype = parameters_->flat().dtype();
    usage.gradients = gradients != Gradients::none;
    usage.few_rows = few_rows;
    return {usage,
            gradients,
            of_variant(writer_),
            of_variant(examples_),
            parameters_->flat(),
            parameters_->extras()};
}

std::size_t ProgramCache::prepare(int variant, Gradients gradients) const {
    const Device& home = parameters_->flat().device();
    std::size_t bytes = 0;
    for (const int rows : {1, 1 << 20})
        bytes =
            std::max(bytes, get(variant, gradients, rows, home).executable->workspace_bytes(home));
    Choices& choices = choices_of(variant, gradients);
    const std::scoped_lock lock(choices.mutex);
    home.synchronize();
    for (Entry* entry : {&choices.many_rows, &choices.few_rows})
        entry->settled = entry->packed.load();
    return bytes;
}

kernels::generator::Generated ProgramCache::generate(int variant, Gradients gradients,
                                                     const kernels::generator::Target& target,
                                                     const std::string& name) const {
    compiler::Subject subject = subject_of(variant, gradients, false);
    subject.usage.kernels = Kernels::specialised;
    return kernels::generator::generate(compiler::emitter(subject.usage, gradients, subject.write),
                                        subject.usage, target, name);
}

}  // namespace flowgpu::flows
