// Checks the arguments of a flow's methods, and hands them to its model.

#include "flowgpu/error.hpp"
#include "kernels/message.hpp"
#include "src/core/tensor_access.hpp"
#include "src/flows/model.hpp"

namespace flowgpu {
namespace {

using flows::Call;
using flows::Task;

/// The shape without its last axis, which must be `width` long.
Shape batch_of(const Flow& flow, const char* name, const Tensor& tensor, int width) {
    detail::require_like(name, tensor, flow.dtype(), flow.device());
    if (tensor.rank() == 0 || tensor.shape()[-1] != width) {
        throw ShapeError(message(name, " has the shape ", tensor.shape(), ", but the flow needs (..., ", width, ")"));
    }
    return tensor.shape().first(tensor.rank() - 1);
}

/// Empty for a flow without a context.
Shape context_batch(const Flow& flow, const Tensor& context) {
    if (context.defined() && flow.context() == 0 && (context.rank() == 0 || context.shape()[-1] != 0)) {
        throw ShapeError("a context was given, but the flow has none");
    }
    if (flow.context() == 0) return {};
    if (!context.defined()) throw ShapeError(message("the flow needs a context of ", flow.context(), " numbers, but none was given"));
    return batch_of(flow, "the context", context, flow.context());
}

void check_output(const Flow& flow, const char* name, const Tensor& output, const Shape& shape) {
    if (!output.defined()) return;
    detail::require_like(name, output, flow.dtype(), flow.device());
    if (output.shape() != shape) throw ShapeError(message(name, " has the shape ", output.shape(), ", but must have ", shape));
}

Call map_call(const Flow& flow, Task task, const Tensor& in, const Tensor& context) {
    const Shape batch = batch_of(flow, task == Task::inverse ? "z" : "x", in, flow.features());
    if (const Shape rows = context_batch(flow, context); rows != batch && rows.size() != 1) {
        throw ShapeError(message("the context has the shape ", context.shape(), ", but for an input of shape ", in.shape(),
                                 " it must have ", batch.append(flow.context()), ", or be one row"));
    }
    return {.task = task, .rows = batch.size(), .in = in, .context = flow.context() > 0 ? context : Tensor()};
}

void map_into(const Flow& flow, Task task, const Tensor& out, const Tensor& ladj, const Tensor& in, const Tensor& context) {
    Call call = map_call(flow, task, in, context);
    check_output(flow, "the output", out, in.shape());
    check_output(flow, task == Task::log_prob ? "log_prob" : "ladj", ladj, in.shape().first(in.rank() - 1));
    call.out = out;
    call.ladj = ladj;
    flow.model().evaluate(call);
}

Mapped map(const Flow& flow, Task task, const Tensor& in, const Tensor& context) {
    Call call = map_call(flow, task, in, context);
    if (task != Task::log_prob) call.out = Tensor::empty(in.shape(), in.dtype(), in.device());
    call.ladj = Tensor::empty(in.shape().first(in.rank() - 1), in.dtype(), in.device());
    flow.model().evaluate(call);
    return {call.out, call.ladj};
}

Shape sample_batch(const Flow& flow, std::int64_t count, const Tensor& context) {
    if (count < 0) throw ArgumentError(message("cannot draw ", count, " samples"));
    return context_batch(flow, context).append(count);
}

Tensor empty_for(const Flow& flow, const Shape& shape, const Tensor& context) {
    return Tensor::empty(shape, flow.dtype(), flow.context() > 0 ? context.device() : flow.device());
}

}  // namespace

int Flow::features() const { return model_->recipe().widths.features; }
int Flow::context() const { return model_->recipe().widths.context; }
DType Flow::dtype() const { return model_->parameters().flat().dtype(); }
const Device& Flow::device() const { return model_->parameters().flat().device(); }
const std::string& Flow::definition() const { return model_->recipe().definition; }
bool Flow::is_fresh() const { return model_->is_fresh(); }
Tensor Flow::parameters() const { return model_->parameters().flat(); }

std::map<std::string, Tensor> Flow::named(const Tensor& flat) const {
    if (flat.shape() != parameters().shape()) {
        throw ShapeError(message("the tensor has the shape ", flat.shape(), ", but the parameters have ", parameters().shape()));
    }
    return model_->parameters().split(flat.contiguous());
}

std::string Flow::summary() const {
    std::string text = message("features:    ", features(), "\ncontext:     ", context(), "\nparameters:  ", parameters().size(), ' ',
                               name_of(dtype()), "\nlayers:\n");
    int index = 0;
    for (const flows::LayerRecipe& layer : model_->recipe().layers) text += message("  ", index++, ": ", layer.summary, '\n');
    return text + message("base:        ", model_->recipe().base.layer.summary, "\ndevice:      ", device().name(), " (",
                          device().description(), ")\nkernels:\n  log_prob:  ", model_->chain().kernel_name(Task::log_prob),
                          "\n  sample:    ", model_->chain().kernel_name(Task::sample), '\n');
}

Tensor Flow::log_prob(const Tensor& x, const Tensor& context) const { return map(*this, Task::log_prob, x, context).ladj; }
Mapped Flow::forward(const Tensor& x, const Tensor& context) const { return map(*this, Task::forward, x, context); }
Mapped Flow::inverse(const Tensor& z, const Tensor& context) const { return map(*this, Task::inverse, z, context); }

void Flow::log_prob_into(const Tensor& log_prob, const Tensor& x, const Tensor& context) const {
    map_into(*this, Task::log_prob, {}, log_prob, x, context);
}

void Flow::forward_into(const Tensor& z, const Tensor& ladj, const Tensor& x, const Tensor& context) const {
    map_into(*this, Task::forward, z, ladj, x, context);
}

void Flow::inverse_into(const Tensor& x, const Tensor& ladj, const Tensor& z, const Tensor& context) const {
    map_into(*this, Task::inverse, x, ladj, z, context);
}

Tensor Flow::sample(std::int64_t count, const Tensor& context, std::uint64_t seed) const {
    Tensor x = empty_for(*this, sample_batch(*this, count, context).append(features()), context);
    sample_into(x, {}, context, seed);
    return x;
}

Samples Flow::sample_and_log_prob(std::int64_t count, const Tensor& context, std::uint64_t seed) const {
    const Shape batch = sample_batch(*this, count, context);
    Samples samples{empty_for(*this, batch.append(features()), context), empty_for(*this, batch, context)};
    sample_into(samples.x, samples.log_prob, context, seed);
    return samples;
}

void Flow::sample_into(const Tensor& x, const Tensor& log_prob, const Tensor& context, std::uint64_t seed, std::int64_t first_row) const {
    const Shape batch = batch_of(*this, "x", x, features());
    check_output(*this, "log_prob", log_prob, batch);
    const std::int64_t rows = batch.size();
    const std::int64_t contexts = context_batch(*this, context).size();
    if (rows == 0) return;
    if (contexts == 0 || rows % contexts != 0) {
        throw ShapeError(message(rows, " samples cannot be shared out evenly among ", contexts, " rows of context"));
    }
    Call call{Task::sample, rows, {}, this->context() > 0 ? context : Tensor(), contexts == 1 ? 1 : rows / contexts, x, log_prob, seed, first_row};
    model_->evaluate(call);
}

}  // namespace flowgpu
