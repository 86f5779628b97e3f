// Checks the arguments of a flow's methods, and hands them to its model.

#include "flowgpu/error.hpp"
#include "kernels/message.hpp"
#include "src/core/tensor_access.hpp"
#include "src/flows/model.hpp"

namespace flowgpu {
namespace {

using flows::Call;
using flows::map_call;
using flows::Task;

/// The shape without its last axis, which must be `width` long.
Shape batch_of(const Flow& flow, const char* name, const Tensor& tensor, int width) {
    detail::require_like(name, tensor, flow.dtype(), flow.device());
    if (tensor.rank() == 0 || tensor.shape()[-1] != width) {
        throw ShapeError(message(name, " has the shape ", tensor.shape(),
                                 ", but the flow needs (..., ", width, ")"));
    }
    return tensor.shape().first(tensor.rank() - 1);
}

/// Empty for a flow without a context.
Shape context_batch(const Flow& flow, const Tensor& context) {
    if (context.defined() && flow.context() == 0 &&
        (context.rank() == 0 || context.shape()[-1] != 0)) {
        throw ShapeError("a context was given, but the flow has none");
    }
    if (flow.context() == 0) return {};
    if (!context.defined())
        throw ShapeError(message("the flow needs a context of ", flow.context(),
                                 " numbers, but none was given"));
    return batch_of(flow, "the context", context, flow.context());
}

void check_output(const Flow& flow, const char* name, const Tensor& output, const Shape& shape) {
    if (!output.defined()) return;
    detail::require_like(name, output, flow.dtype(), flow.device());
    if (output.shape() != shape)
        throw ShapeError(
            message(name, " has the shape ", output.shape(), ", but must have ", shape));
}

/// The tensor's stream, and its thread count if it names one, else the flow's.
Device device_for(const Flow& flow, const Tensor& tensor) {
    return tensor.device().threads() > 0 ? tensor.device()
                                         : flow.device().on(tensor.device().stream());
}

const Tensor& report_for(const Flow& flow, const Shape& batch) {
    const Tensor& report = flow.settings().report;
    if (report.defined())
        check_output(flow, "the report", report, batch.append(kernels::Solver::report_size));
    return report;
}

void map_into(const Flow& flow, Task task, const Mapped& results, const Tensor& in,
              const Tensor& context) {
    const Call call = map_call(flow, task, in, context);
    check_output(flow, "the output", results.value, in.shape());
    check_output(flow, task == Task::log_prob ? "log_prob" : "ladj", results.ladj, call.batch);
    flow.model().evaluate(call, results);
}

/// The rows of `batch` are shared out among those of the context.
Call sample_call(const Flow& flow, const Shape& batch, const Tensor& context, std::uint64_t seed) {
    const std::int64_t rows = batch.size();
    const std::int64_t contexts = context_batch(flow, context).size();
    if (rows > 0 && (contexts == 0 || rows % contexts != 0)) {
        throw ShapeError(message(rows, " samples cannot be shared out evenly among ", contexts,
                                 " rows of context"));
    }
    const bool conditional = flow.context() > 0;
    return {.task = Task::sample,
            .batch = batch,
            .context = conditional ? context : Tensor(),
            .context_repeat = contexts <= 1 || rows == 0 ? 1 : rows / contexts,
            .seed = seed,
            .first_row = flow.settings().first_row,
            .device = conditional ? device_for(flow, context) : flow.device(),
            .report = report_for(flow, batch),
            .workspace = flow.settings().workspace};
}

Call sample_call(const Flow& flow, std::int64_t count, const Tensor& context, std::uint64_t seed) {
    if (count < 0) throw ArgumentError(message("cannot draw ", count, " samples"));
    return sample_call(flow, context_batch(flow, context).append(count), context, seed);
}

}  // namespace

Call flows::map_call(const Flow& flow, Task task, const Tensor& in, const Tensor& context) {
    const Shape batch = batch_of(flow, task == Task::inverse ? "z" : "x", in, flow.features());
    if (const Shape rows = context_batch(flow, context); rows != batch && rows.size() != 1) {
        throw ShapeError(message("the context has the shape ", context.shape(),
                                 ", but for an input of shape ", in.shape(), " it must have ",
                                 batch.append(flow.context()), ", or be one row"));
    }
    const CallSettings& settings = flow.settings();
    return {.task = task,
            .batch = batch,
            .in = in,
            .context = flow.context() > 0 ? context : Tensor(),
            .seed = settings.seed,
            .first_row = settings.first_row,
            .device = device_for(flow, in),
            .report = report_for(flow, batch),
            .workspace = flow.settings().workspace,
            .dequantize = settings.dequantize};
}

Flow Flow::with(CallSettings settings) const {
    Flow same = *this;
    same.settings_ = std::move(settings);
    return same;
}

int Flow::features() const { return model_->recipe().widths.features; }
int Flow::context() const { return model_->recipe().widths.context; }
DType Flow::dtype() const { return model_->parameters().flat().dtype(); }
const Device& Flow::device() const { return model_->parameters().flat().device(); }
const std::string& Flow::definition() const { return model_->recipe().definition; }
bool Flow::is_fresh() const { return model_->is_fresh(); }
Tensor Flow::parameters() const { return model_->parameters().leaf(); }
const std::vector<std::string>& Flow::column_names() const { return model_->names.columns; }
const std::vector<std::string>& Flow::context_names() const { return model_->names.context; }

std::map<std::string, Tensor> Flow::named(const Tensor& flat) const {
    if (flat.shape() != parameters().shape()) {
        throw ShapeError(message("the tensor has the shape ", flat.shape(),
                                 ", but the parameters have ", parameters().shape()));
    }
    return model_->parameters().split(detail::dense(flat));
}

std::string Flow::summary(bool with_kernels) const {
    std::string text = message(
        "features:    ", features(), "\ncontext:     ", context(),
        "\nparameters:  ", parameters().size(), ' ', name_of(dtype()),
        model_->options().mixed_precision ? ", with networks in float32" : "", "\nlayers:\n");
    int index = 0;
    for (const flows::LayerRecipe& layer : model_->recipe().layers)
        text += message("  ", index++, ": ", layer.summary, '\n');
    std::string inputs;
    for (const std::string& note : flows::describe(model_->scalings(), model_->names))
        inputs += (inputs.empty() ? "" : "\n             ") + note;
    text += message("base:        ", model_->recipe().base.layer.summary,
                    "\ninputs:      ", inputs.empty() ? "as given" : inputs,
                    "\ndevice:      ", device().name(), " (", device().description(), ")\n");
    if (!with_kernels) return text;
    return text + message("kernels:\n  log_prob:  ", model_->kernel_names(Method::log_prob),
                          "\n  sample:    ", model_->kernel_names(Method::sample),
                          "\n  score:     ", model_->kernel_names(Method::score), '\n');
}

Tensor Flow::log_prob(const Tensor& x, const Tensor& context) const {
    return model_->apply(map_call(*this, Task::log_prob, x, context)).ladj;
}
Mapped Flow::forward(const Tensor& x, const Tensor& context) const {
    return model_->apply(map_call(*this, Task::forward, x, context));
}
Mapped Flow::inverse(const Tensor& z, const Tensor& context) const {
    return model_->apply(map_call(*this, Task::inverse, z, context));
}

void Flow::log_prob_into(const Tensor& log_prob, const Tensor& x, const Tensor& context) const {
    map_into(*this, Task::log_prob, {{}, log_prob}, x, context);
}

void Flow::forward_into(const Tensor& z, const Tensor& ladj, const Tensor& x,
                        const Tensor& context) const {
    map_into(*this, Task::forward, {z, ladj}, x, context);
}

void Flow::inverse_into(const Tensor& x, const Tensor& ladj, const Tensor& z,
                        const Tensor& context) const {
    map_into(*this, Task::inverse, {x, ladj}, z, context);
}

Score Flow::score(const Tensor& x, const Tensor& context) const {
    Score score{Tensor::empty(batch_of(*this, "x", x, features()), dtype(), x.device()),
                Tensor::empty(x.shape(), dtype(), x.device())};
    score_into(score.log_prob, score.gradient, x, context);
    return score;
}

void Flow::score_into(const Tensor& log_prob, const Tensor& gradient, const Tensor& x,
                      const Tensor& context) const {
    const Call call = map_call(*this, Task::log_prob, x, context);
    check_output(*this, "log_prob", log_prob, call.batch);
    check_output(*this, "the gradient", gradient, x.shape());
    model_->evaluate(call, {{}, log_prob}, {.g_ladj = model_->ones(call.batch), .g_in = gradient});
}

Tensor Flow::add_gradient(const Tensor& gradient, const Tensor& weights, const Tensor& x,
                          const Tensor& context) const {
    const Call call = map_call(*this, Task::log_prob, x, context);
    if (!gradient.defined() || !weights.defined() || !gradient.is_contiguous())
        throw ArgumentError("the weights and a contiguous gradient are both needed");
    check_output(*this, "the gradient", gradient, parameters().shape());
    check_output(*this, "the weights", weights, call.batch);
    Tensor log_prob = Tensor::empty(call.batch, dtype(), call.device);
    model_->evaluate(call, {{}, log_prob}, {.g_ladj = weights, .g_parameters = gradient});
    return log_prob;
}

std::size_t Flow::prepare() const {
    return prepare({Method::log_prob, Method::score, Method::forward, Method::inverse,
                    Method::sample, Method::sample_and_log_prob});
}

std::size_t Flow::prepare(const std::vector<Method>& methods) const {
    std::size_t bytes = 0;
    for (const Method method : methods) bytes = std::max(bytes, model_->prepare(method));
    return bytes;
}

Samples Flow::rsample_and_log_prob(std::int64_t count, const Tensor& context,
                                   std::uint64_t seed) const {
    const Mapped draws = model_->apply(sample_call(*this, count, context, seed));
    return {draws.value, draws.ladj};
}

Tensor Flow::rsample(std::int64_t count, const Tensor& context, std::uint64_t seed) const {
    Call call = sample_call(*this, count, context, seed);
    call.wants_ladj = false;
    return model_->apply(call).value;
}

Samples Flow::sample_and_log_prob(std::int64_t count, const Tensor& context,
                                  std::uint64_t seed) const {
    const NoGrad no_grad;
    return rsample_and_log_prob(count, context, seed);
}

Tensor Flow::sample(std::int64_t count, const Tensor& context, std::uint64_t seed) const {
    const NoGrad no_grad;
    return rsample(count, context, seed);
}

void Flow::sample_into(const Tensor& x, const Tensor& log_prob, const Tensor& context,
                       std::uint64_t seed) const {
    Call call = sample_call(*this, batch_of(*this, "x", x, features()), context, seed);
    check_output(*this, "log_prob", log_prob, call.batch);
    call.wants_ladj = log_prob.defined();
    call.device = device_for(*this, x);
    model_->evaluate(call, {x, log_prob});
}

}  // namespace flowgpu
