#include "flowgpu/optimizer.hpp"

#include <cmath>

#include "src/autodiff/recording.hpp"

namespace flowgpu {
namespace {

constexpr std::int64_t counter_count = sizeof(kernels::AdamState) / sizeof(double);

void require_in(const char* name, double value, double low, double below) {
    if (value >= low && value < below) return;
    throw ArgumentError(message(name, " must be at least ", low,
                                std::isinf(below) ? " and finite" : message(" and below ", below),
                                ", not ", value));
}

}  // namespace

Adam::Adam(std::vector<Tensor> parameters, const AdamOptions& options)
    : parameters_(std::move(parameters)), options_(options) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    require_in("the learning rate", options.learning_rate, 0, infinity);
    require_in("beta1", options.beta1, 0, 1);
    require_in("beta2", options.beta2, 0, 1);
    require_in("epsilon", options.epsilon, 1e-30, infinity);
    require_in("the weight decay", options.weight_decay, 0, infinity);
    require_in("the clipping norm", options.clip_norm, 0, infinity);
    if (parameters_.empty()) throw ArgumentError("an optimiser needs parameters");

    state_.push_back(Tensor::zeros({counter_count}, DType::float64, parameters_[0].device()));
    for (const Tensor& parameter : parameters_) {
        detail::require_like("a parameter", parameter, parameters_[0].dtype(),
                             parameters_[0].device());
        if (!parameter.is_contiguous()) throw ArgumentError("a parameter must be contiguous");
        state_.insert(state_.end(), {zeros_like(parameter), zeros_like(parameter)});
    }
}

void Adam::step(const std::vector<Tensor>& gradients, const Tensor& loss) {
    const Tensor& like = parameters_[0];
    if (gradients.size() != parameters_.size())
        throw ArgumentError(message(parameters_.size(), " parameters need as many gradients, not ",
                                    gradients.size()));
    if (loss.defined()) detail::require_like("the loss", loss, like.dtype(), like.device());
    if (loss.size() != 1)
        throw ShapeError(
            message("the loss must be a single number, but its shape is ", loss.shape()));
    std::vector<Tensor> flat;
    Tensor squared_norm;
    for (std::size_t i = 0; i < gradients.size(); ++i) {
        detail::require_like("a gradient", gradients[i], like.dtype(), like.device());
        if (gradients[i].shape() != parameters_[i].shape()) {
            throw ShapeError(message("a gradient has the shape ", gradients[i].shape(),
                                     ", but its parameter has ", parameters_[i].shape()));
        }
        flat.push_back(reshape(detail::dense(gradients[i]), {gradients[i].size()}));
        const Tensor part = detail::reduce(kernels::Reduce::Kind::sum_of_squares, flat.back(), 0);
        squared_norm = i == 0 ? part : squared_norm + part;
    }

    auto* counters = static_cast<kernels::AdamState*>(state_[0].mutable_bytes());
    const AdamOptions& o = options_;
    detail::perform(
        kernels::AdamPlan{counters, squared_norm.bytes(), loss.bytes(), o.learning_rate, o.beta1,
                          o.beta2, o.decoupled ? o.weight_decay : 0, o.clip_norm,
                          static_cast<double>(o.cosine_steps), static_cast<double>(o.halt_after)},
        like);
    for (std::size_t i = 0; i < flat.size(); ++i) {
        detail::perform(
            kernels::AdamUpdate{counters, parameters_[i].mutable_bytes(), flat[i].bytes(),
                                state_[2 * i + 1].mutable_bytes(),
                                state_[2 * i + 2].mutable_bytes(), o.beta1, o.beta2, o.epsilon,
                                o.decoupled ? 0 : o.weight_decay, flat[i].size()},
            like);
    }
}

void Adam::minimize(const Tensor& loss) { step(grad(std::vector{loss}, parameters_), loss); }

AdamStatus Adam::status() const {
    kernels::AdamState counters{};
    Tensor::view(&counters.steps, {counter_count}).copy_from(state_[0]);
    return {static_cast<std::int64_t>(counters.steps),
            static_cast<std::int64_t>(counters.skipped),
            counters.skipped_in_a_row >= static_cast<double>(options_.halt_after),
            counters.loss,
            counters.gradient_norm,
            counters.loss_sum};
}

}  // namespace flowgpu
