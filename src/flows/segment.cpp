#include "src/flows/segment.hpp"

#include "src/autodiff/recording.hpp"
#include "src/core/rows.hpp"

namespace flowgpu::flows {

namespace {

class InverseSegment final : public Segment {
public:
    explicit InverseSegment(SegmentPointer segment) : segment_(std::move(segment)) {}

    [[nodiscard]] Mapped apply(const Call& call) const override {
        Call opposite = call;
        opposite.task = flipped(call.task);
        return segment_->apply(opposite);
    }
    [[nodiscard]] std::string kernel_name(const Use& use) const override {
        return segment_->kernel_name({flipped(use.task), use.gradients, use.wants_ladj});
    }
    [[nodiscard]] std::size_t prepare(const Use& use) const override {
        return segment_->prepare({flipped(use.task), use.gradients, use.wants_ladj});
    }
    [[nodiscard]] bool is_fused() const override { return segment_->is_fused(); }

private:
    static Task flipped(Task task) { return task == Task::forward ? Task::inverse : Task::forward; }

    SegmentPointer segment_;
};

}  // namespace

SegmentPointer make_inverse(SegmentPointer segment) {
    return std::make_shared<InverseSegment>(std::move(segment));
}

void Stage::evaluate(Call call, const Mapped& results, Cotangents cotangents) const {
    kernels::Launch launch{.rows = call.batch.size(),
                           .seed = call.seed,
                           .first_row = call.first_row,
                           .more_rows = static_cast<const double*>(call.more_rows.bytes()),
                           .workspace = call.workspace.data(),
                           .workspace_bytes = call.workspace.size()};
    if (launch.rows == 0) return;
    launch.arrays[in] = detail::input_rows(call.in);
    launch.arrays[context] = detail::input_rows(call.context);
    launch.arrays[context].repeat = call.context_repeat;
    launch.arrays[out] = detail::output_rows("the output", results.value);
    launch.arrays[ladj] = detail::output_rows("the output", results.ladj, 0);
    launch.arrays[report] = detail::output_rows("the report", call.report);
    if (!cotangents.g_out.defined() && !cotangents.g_ladj.defined())
        return run(call.task, Gradients::none, launch, call.device);

    launch.arrays[g_out] = detail::input_rows(cotangents.g_out);
    launch.arrays[g_ladj] = detail::input_rows(cotangents.g_ladj, 0);
    launch.arrays[g_in] = detail::output_rows("the gradient", cotangents.g_in);
    launch.arrays[g_context] = detail::output_rows("the gradient", cotangents.g_context);
    if (!cotangents.g_parameters.defined())
        return run(call.task, Gradients::inputs, launch, call.device);
    parameters_->accumulate(cotangents.g_parameters, [&](const kernels::Weights& gradients) {
        launch.gradients = gradients;
        run(call.task, Gradients::all, launch, call.device);
    });
}

Mapped Stage::apply(const Call& call) const {
    const Tensor& weights = parameters_->leaf();
    Mapped results;
    if (call.wants_ladj) results.ladj = Tensor::empty(call.batch, weights.dtype(), call.device);
    if (call.task != Task::log_prob)
        results.value = Tensor::empty(call.batch.append(features_), weights.dtype(), call.device);
    evaluate(call, results);
    if (!GradMode::enabled()) return results;

    // The node keeps only the inputs. The backward kernel runs the forward pass again, on chip.
    Call bare = call;
    bare.in = bare.context = bare.report = {};
    bare.workspace = {};
    const std::vector<Tensor> outputs = record(
        {results.value, results.ladj}, {call.in, call.context, weights},
        [self = shared_from_this(), bare](const Pullback& pull) {
            return self->pull_back(bare, pull);
        },
        "a fused layer of a flow");
    return {outputs[0], outputs[1]};
}

std::vector<Tensor> Stage::pull_back(Call call, const Pullback& pull) const {
    call.in = pull.inputs[0];
    call.context = pull.inputs[1];
    const DType dtype = pull.inputs[2].dtype();
    Cotangents g{pull.cotangents[0], pull.cotangents[1]};
    if (call.task == Task::sample && g.g_ladj.defined()) g.g_ladj = -g.g_ladj;
    if (pull.needed[0]) g.g_in = Tensor::empty(call.in.shape(), dtype, call.device);
    if (pull.needed[1])
        g.g_context =
            Tensor::empty(call.batch.append(call.context.shape()[-1]), dtype, call.device);
    if (pull.needed[2]) g.g_parameters = Tensor::zeros(pull.inputs[2].shape(), dtype, call.device);
    evaluate(call, {}, g);

    if (pull.needed[1] &&
        g.g_context.size() != call.context.size()) {  // each of its rows served several
        const std::int64_t width = call.context.shape()[-1];
        g.g_context = sum(reshape(g.g_context, {call.context.size() / width, -1, width}), 1);
    }
    return {g.g_in, pull.needed[1] ? reshape(g.g_context, call.context.shape()) : Tensor(),
            g.g_parameters};
}

}  // namespace flowgpu::flows
