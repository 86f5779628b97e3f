#include "src/flows/program_cache.hpp"

#include "src/compiler/compile.hpp"
#include "src/compiler/self_check.hpp"

namespace flowgpu::flows {

using compiler::Gradients;

namespace {

std::function<void(compiler::Builder&)> of_variant(const ProgramCache::Writer& writer,
                                                   int variant) {
    if (!writer) return {};
    return [&writer, variant](compiler::Builder& builder) { writer(builder, variant); };
}

}  // namespace

const ProgramCache::Entry& ProgramCache::get(int variant, Gradients gradients, std::int64_t rows,
                                             const Device& device) const {
    const kernels::Backend& backend = kernels::backend_of(device);
    const bool few_rows = rows <= backend.few_rows(gradients == Gradients::all, device);
    Entry& entry = entries_[(variant * 3 + static_cast<int>(gradients)) * 2 + (few_rows ? 1 : 0)];
    // Weights are packed on the flow's own stream, in order with the updates to them.
    const Device& home = parameters_->flat().device();
    const bool at_home = device.stream() == home.stream();
    const std::uint64_t version = parameters_->version();
    if ((at_home ? entry.packed : entry.settled) == version) return entry;

    const std::scoped_lock lock(mutex_);
    if (entry.executable == nullptr) {
        kernels::Usage usage = usage_;
        usage.dtype = parameters_->flat().dtype();
        usage.gradients = gradients != Gradients::none;
        usage.few_rows = few_rows;
        const compiler::Subject subject{usage,
                                        gradients,
                                        of_variant(writer_, variant),
                                        of_variant(examples_, variant),
                                        parameters_->flat(),
                                        parameters_->extras()};
        kernels::Program program = compiler::compile(usage, gradients, home, subject.write);
        const kernels::Tiling tiling = program.tiling;
        auto executable = backend.load(std::move(program), usage, home);
        executable->pack(parameters_->current(), home);
        if (home.kind() == Device::Kind::cuda) {
            if (const auto difference = find_difference(*executable, tiling, subject, home))
                throw compiler::WrongResults(home, *difference);
        }
        entry.name = tiling.name;
        entry.executable = std::move(executable);
        entry.packed = version;
    }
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

std::size_t ProgramCache::prepare(int variant, Gradients gradients) const {
    const Device& home = parameters_->flat().device();
    std::size_t bytes = 0;
    for (const int rows : {1, 1 << 20})
        bytes =
            std::max(bytes, get(variant, gradients, rows, home).executable->workspace_bytes(home));
    const std::scoped_lock lock(mutex_);
    home.synchronize();
    for (Entry& entry : entries_) entry.settled = entry.packed.load();
    return bytes;
}

}  // namespace flowgpu::flows
