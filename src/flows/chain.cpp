#include "src/flows/chain.hpp"

#include "src/compiler/compile.hpp"

namespace flowgpu::flows {

using compiler::Builder;
using compiler::Slot;
using compiler::Slots;

void Chain::write_program(Builder& builder, Task task) const {
    const int features = parts_.features;
    const Slots condition = builder.load(context, parts_.context);
    const Slots start = task == Task::sample ? builder.draw(features, !parts_.uniform_noise) : builder.load(in, features);
    transforms::State state{start, condition, builder.zeros(features)};
    if (parts_.context_map != nullptr) state.context = parts_.context_map->emit(builder, {condition, {}, {}}, false);

    if (task == Task::sample) state.features = parts_.base->emit(builder, state, true);
    state.features = parts_.transform->emit(builder, state, task == Task::inverse || task == Task::sample);
    if (task == Task::log_prob) state.features = parts_.base->emit(builder, state, false);

    const bool density = task == Task::log_prob;
    const Slot total = builder.total(state.ladj, features, compiler::join(density ? start : state.features, condition),
                                     density ? features : 0, task == Task::sample);
    builder.store(ladj, {total});
    if (!density) builder.store(out, state.features, total);
    if (!builder.recording()) return;

    if (!density) builder.load(g_out, builder.adjoints(state.features), true);
    const Slot g_total = builder.allocate(1);
    builder.load(g_ladj, {g_total}, true);
    builder.broadcast(g_total, builder.adjoint(state.ladj), features);
    builder.differentiate();
    if (task != Task::sample) builder.store(g_in, builder.adjoints(start), total);
    builder.store(g_context, builder.adjoints(condition), total);
}

const Chain::Entry& Chain::prepare(Task task, Gradients gradients, bool few_rows, const Device& device) const {
    Entry& entry = entries_[(static_cast<int>(task) * 3 + static_cast<int>(gradients)) * 2 + (few_rows ? 1 : 0)];
    // Weights are packed on the flow's own stream, in order with the updates to them.
    const Device& home = parameters_->flat().device();
    const bool at_home = device.stream() == home.stream();
    const std::uint64_t version = parameters_->version();
    if ((at_home ? entry.packed : entry.settled) == version) return entry;

    const std::scoped_lock lock(mutex_);
    if (entry.executable == nullptr) {
        const kernels::Usage usage{.dtype = parameters_->flat().dtype(), .gradients = gradients != Gradients::none,
                                   .few_rows = few_rows, .tf32 = tf32_};
        kernels::Program program = compiler::compile(usage, gradients, home, [&](Builder& builder) { write_program(builder, task); });
        entry.name = program.tiling.name;
        entry.executable = kernels::backend_of(home).load(std::move(program), usage, home);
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

void Chain::run(Task task, Gradients gradients, const kernels::Launch& launch, const Device& device) const {
    if (launch.rows == 0) return;
    const bool few_rows = gradients != Gradients::all && launch.rows <= kernels::backend_of(device).few_rows();
    prepare(task, gradients, few_rows, device).executable->run(launch, device);
}

const char* Chain::kernel_name(Task task) const { return prepare(task, Gradients::none, false, parameters_->flat().device()).name; }

}  // namespace flowgpu::flows
