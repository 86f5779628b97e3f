#include "src/train/flow_matching.hpp"

#include "src/autodiff/recording.hpp"
#include "src/flows/continuous.hpp"

namespace flowgpu::train {
namespace {

const flows::Continuous& only_layer(const flows::Model& model) {
    const bool one = model.recipe().layers.size() == 1 && !model.segments().empty();
    const auto* layer =
        one ? dynamic_cast<const flows::Continuous*>(model.segments().back().get()) : nullptr;
    if (layer == nullptr || !layer->times().extra ||
        model.recipe().base.layer.parameter_count > 0) {
        throw ArgumentError(
            "flow matching needs a flow of one continuous layer with fixed times and a fixed base, "
            "such as a CNF");
    }
    return *layer;
}

}  // namespace

void require_flow_matching(const flows::Model& model) { only_layer(model); }

/// Lipman et al. (2022), arXiv:2210.02747, on straight paths from a row x to a draw z of the base:
/// at (1 - u) x + u z, the field should be (z - x) / (t1 - t0).
Tensor flow_matching_losses(const flows::Model& model, const flows::Call& call) {
    const flows::Continuous& layer = only_layer(model);
    flows::Call inner = model.scale_context(call);
    inner.task = flows::Task::forward;
    inner.wants_ladj = false;
    Tensor x;
    Tensor z;
    {
        const NoGrad constants;
        flows::Call jittered = inner;
        jittered.seed = ~call.seed;  // so that dequantisation is independent of the base's draws
        x = model.scale_input(jittered);
        flows::Call draw = inner;
        draw.task = flows::Task::sample;
        draw.in = {};
        z = model.last_chain().apply(draw).value;
    }
    const Tensor u = Tensor::empty({call.batch.size(), 1}, x.dtype(), call.device);
    detail::randomize(u, kernels::Noise::uniform, kernels::Purpose::path_time, call.seed,
                      call.first_row, call.more_rows);
    const Tensor along = reshape(u, call.batch.append(1));
    const Tensor times = model.parameters().constants(layer.times(), 2);
    const Tensor duration = slice(times, 0, 1, 2) - slice(times, 0, 0, 1);
    const Tensor time = detail::multiply_add(along, duration, slice(times, 0, 0, 1));
    const Tensor difference = z - x;

    inner.in = detail::multiply_add(along, difference, x);
    inner.context =
        inner.context.defined()
            ? concatenate(
                  {broadcast_to(inner.context, call.batch.append(inner.context.shape()[-1])), time})
            : time;
    return mean(square(layer.field().apply(inner).value - difference / duration), -1);
}

}  // namespace flowgpu::train
