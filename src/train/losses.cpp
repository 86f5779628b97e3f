#include "flowgpu/losses.hpp"

#include <cmath>

#include "src/autodiff/recording.hpp"
#include "src/train/flow_matching.hpp"

namespace flowgpu {
namespace {

void require_shape(const char* name, const Tensor& tensor, const Shape& shape) {
    if (!tensor.defined() || tensor.shape() != shape)
        throw ShapeError(
            message(name, " has the shape ", tensor.shape(), ", but must have ", shape));
}

}  // namespace

Tensor negative_log_likelihood(const Flow& flow, const Tensor& x, const Tensor& context,
                               const Tensor& weights) {
    const Tensor log_prob = flow.log_prob(x, context);
    if (!weights.defined()) return -mean(log_prob);
    require_shape("weights", weights, log_prob.shape());
    const Tensor relative = weights / max(abs(weights.detach()));  // so that no sum overflows
    return -sum(relative * where(relative, log_prob, 0)) / sum(relative);
}

Tensor flow_matching_loss(const Flow& flow, const Tensor& x, std::uint64_t seed,
                          const Tensor& context) {
    return mean(train::flow_matching_losses(
        flow.model(),
        flows::map_call(flow.with({.seed = seed}), flows::Task::forward, x, context)));
}

Tensor reverse_kl(const Flow& flow, const Target& target, std::int64_t count, std::uint64_t seed,
                  const Tensor& context) {
    const Samples draws = flow.rsample_and_log_prob(count, context, seed);
    const Tensor x = reshape(draws.x, {-1, flow.features()});
    const Score score = target(x);
    require_shape("the target's log_prob", score.log_prob, {x.shape()[0]});
    Tensor log_target = score.log_prob;
    if (score.gradient.defined()) {
        require_shape("the target's gradient", score.gradient, x.shape());
        log_target = detail::record_unary(
            log_target.detach().to(x.dtype()).to(x.device()), x,
            [slope = score.gradient.detach().to(x.dtype()).to(x.device())](
                const Tensor& g, const Tensor&) { return expand_dims(g, -1) * slope; });
    } else if (GradMode::enabled() && !log_target.requires_grad()) {
        throw ArgumentError("the target gave no gradient, and its log_prob is not on the tape");
    }
    return mean(draws.log_prob) - mean(log_target);
}

Tensor variance_loss(const Flow& flow, const Samples& samples, const Tensor& integrand,
                     const Tensor& context) {
    const Tensor log_prob = flow.log_prob(samples.x.detach(), context);
    require_shape("the samples' log_prob", samples.log_prob, log_prob.shape());
    require_shape("the integrand", integrand, log_prob.shape());
    const Tensor drawn_with = samples.log_prob.detach();
    // The weights f / q over the mean of their sizes, by way of logarithms, which cannot overflow.
    const Tensor log_size = log(abs(integrand.detach())) - drawn_with;
    const Tensor log_mean = logsumexp(log_size) - std::log(static_cast<double>(log_size.size()));
    const Tensor weight =
        where(integrand.detach(), sign(integrand.detach()) * exp(log_size - log_mean), 0);
    return mean(square(weight) * exp(drawn_with - log_prob)) - square(mean(weight));
}

}  // namespace flowgpu
