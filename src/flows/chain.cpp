#include "src/flows/chain.hpp"

namespace flowgpu::flows {

using compiler::Builder;
using compiler::Slot;
using compiler::Slots;

namespace {

/// The programs are those of the tasks, and then this: draws without their log density.
constexpr int bare_draws = 4;

int variant_of(const Use& use) {
    const bool bare =
        use.task == Task::sample && use.gradients == Gradients::none && !use.wants_ladj;
    return bare ? bare_draws : static_cast<int>(use.task);
}

Task task_of(int variant) {
    return variant == bare_draws ? Task::sample : static_cast<Task>(variant);
}

}  // namespace

Chain::Chain(Parts parts, const std::shared_ptr<const nn::Parameters>& parameters,
             kernels::Usage usage)
    : Stage(parameters, parts.features),
      parts_(std::move(parts)),
      programs_(
          *parameters, usage,
          [this](Builder& builder, int variant) {
              write_program(builder, task_of(variant), variant != bare_draws);
          },
          [this](Builder& builder, int variant) { write_examples(builder, task_of(variant)); }) {}

void Chain::write_program(Builder& builder, Task task, bool with_ladj) const {
    const int features = parts_.features;
    const Slots condition = builder.load(context, parts_.context);
    const Slots start = task == Task::sample
                            ? builder.draw(features + parts_.extra_noise, !parts_.uniform_noise)
                            : builder.load(in, features);
    transforms::State state{start, condition, with_ladj ? builder.zeros(features) : Slot{}};
    if (parts_.context_map != nullptr)
        state.context = parts_.context_map->emit(builder, {condition, {}, {}}, false);

    if (task == Task::sample) state.features = parts_.base->emit(builder, state, true);
    state.features =
        parts_.transform->emit(builder, state, task == Task::inverse || task == Task::sample);
    if (task == Task::log_prob) state.features = parts_.base->emit(builder, state, false);

    const bool density = task == Task::log_prob;
    const Slot total = builder.total(state.ladj, with_ladj ? features : 0,
                                     compiler::join(density ? start : state.features, condition),
                                     density ? features : 0, task == Task::sample);
    if (with_ladj) builder.store(ladj, {total});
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

void Chain::write_examples(Builder& builder, Task task) const {
    transforms::State state{
        builder.draw(parts_.features + parts_.extra_noise, !parts_.uniform_noise),
        builder.draw(parts_.context, true),
        {}};
    builder.store(context, parts_.context_map == nullptr
                               ? state.context
                               : parts_.context_map->emit(builder, {state.context, {}, {}}, true));
    if (task == Task::sample) return;
    if (parts_.base != nullptr) state.features = parts_.base->emit(builder, state, true);
    if (task != Task::inverse) state.features = parts_.transform->emit(builder, state, true);
    builder.store(in, state.features);
}

void Chain::run(Task task, Gradients gradients, const kernels::Launch& launch,
                const Device& device) const {
    const int variant = variant_of({task, gradients, launch.arrays[ladj].data != nullptr});
    programs_.get(variant, gradients, launch.rows, device).executable->run(launch, device);
}

std::size_t Chain::prepare(const Use& use) const {
    return programs_.prepare(variant_of(use), use.gradients);
}

std::string Chain::kernel_name(const Use& use) const {
    return programs_.get(variant_of(use), use.gradients, 1 << 20, parameters().flat().device())
        .name;
}

kernels::generator::Generated Chain::generate(const Use& use,
                                              const kernels::generator::Target& target,
                                              const std::string& name) const {
    return programs_.generate(variant_of(use), use.gradients, target, name);
}

}  // namespace flowgpu::flows
