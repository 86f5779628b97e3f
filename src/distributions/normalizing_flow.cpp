#include "flowgpu/flow.hpp"
#include "src/autodiff/recording.hpp"

namespace flowgpu {
namespace {

/// A flow's layers under a context.
class FlowTransform final : public VectorTransform {
public:
    FlowTransform(Flow flow, Tensor context)
        : flow_(std::move(flow)), context_(std::move(context)) {}

    [[nodiscard]] Mapped call_and_ladj(const Tensor& x) const override {
        return flow_.forward(x, context_for(x));
    }
    [[nodiscard]] Mapped inv_and_ladj(const Tensor& z) const override {
        return flow_.inverse(z, context_for(z));
    }

    /// As in Zuko, the rows of a context line up with the last batch axes of the input.
    [[nodiscard]] Tensor context_for(const Tensor& x) const {
        if (flow_.context() == 0) return {};
        if (context_.rank() < 2 || x.rank() <= context_.rank()) return context_;
        return broadcast_to(context_, x.shape().first(x.rank() - 1).append(context_.shape()[-1]));
    }

private:
    Flow flow_;
    Tensor context_;
};

}  // namespace

NormalizingFlow Flow::operator()(const Tensor& context) const { return {*this, context}; }

Flow Flow::standard_normal(int features, const FlowOptions& options) {
    return from_json(message(R"({"type": "Flow", "transform": [], "features": )", features, '}'),
                     options);
}

NormalizingFlow::NormalizingFlow(const AnyTransform& transform, NormalizingFlow base)
    : NormalizingFlow(std::move(base)) {
    before_.insert(before_.begin(), on_vectors(transform));
}

AnyTransform NormalizingFlow::transform() const {
    std::vector<AnyTransform> all = before_;
    all.emplace_back(FlowTransform(flow_, context_));
    return ComposedTransform(std::move(all));
}

Tensor NormalizingFlow::log_prob(const Tensor& x) const {
    const Mapped z = before_.empty() ? Mapped{x, {}} : ComposedTransform(before_).call_and_ladj(x);
    const Tensor rest =
        flow_.log_prob(z.value, FlowTransform(flow_, context_).context_for(z.value));
    return before_.empty() ? rest : detail::add_log_densities(z.ladj, rest);
}

Samples NormalizingFlow::rsample_and_log_prob(std::int64_t count, std::uint64_t seed) const {
    // A flow without a context still draws anew for each row of one.
    const Shape batch =
        (context_.defined() ? context_.shape().first(context_.rank() - 1) : Shape{}).append(count);
    Samples draws = flow_.context() > 0 ? flow_.rsample_and_log_prob(count, context_, seed)
                                        : flow_.rsample_and_log_prob(batch.size(), {}, seed);
    draws = {reshape(draws.x, batch.append(flow_.features())), reshape(draws.log_prob, batch)};
    for (int axis = draws.log_prob.rank() - 1; axis > 0; --axis)
        draws = {transpose(draws.x, axis, axis - 1), transpose(draws.log_prob, axis, axis - 1)};
    if (before_.empty()) return draws;
    const Mapped x = ComposedTransform(before_).inv_and_ladj(draws.x);
    if (x.value.shape() != draws.x.shape()) {
        throw ShapeError(message(
            "the transform broadcast draws of shape ", draws.x.shape(), " to ", x.value.shape(),
            ", so they would not be independent; make the base with those rows as its context"));
    }
    return {x.value, draws.log_prob - x.ladj};
}

Tensor NormalizingFlow::sample(std::int64_t count, std::uint64_t seed) const {
    const NoGrad no_grad;
    return rsample(count, seed);
}

}  // namespace flowgpu
