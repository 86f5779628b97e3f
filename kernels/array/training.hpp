#pragma once

#include "kernels/array/training_jobs.hpp"
#include "kernels/math/lane.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

template <class T>
FLOWGPU_INLINE void perform(const TakeBatch& job, std::int64_t i) {
    const std::int64_t column = i % job.width;
    const auto row = static_cast<std::int64_t>(
        job.order[static_cast<std::int64_t>(*job.cursor) + job.first + i / job.width]);
    const T value = static_cast<const T*>(job.table)[row * job.width + column];
    static_cast<T*>(job.batch)[i] =
        column + 1 == job.width ? value * static_cast<T>(job.scale) : value;
}

template <class T>
FLOWGPU_INLINE void perform(const AdamPlan& job, std::int64_t /*i*/) {
    AdamState& state = *job.state;
    state.take = 0;
    if (state.skipped_in_a_row >= job.halt_after) return;
    state.loss = job.loss == nullptr ? 0 : *static_cast<const T*>(job.loss);
    state.gradient_norm = sqrt(static_cast<double>(*static_cast<const T*>(job.squared_norm)));
    if (!std::isfinite(state.loss) || !std::isfinite(state.gradient_norm)) {
        ++state.skipped;
        ++state.skipped_in_a_row;
        return;
    }
    const double progress = job.cosine_steps > 0 ? at_most(state.steps / job.cosine_steps, 1.0) : 0;
    const double rate = job.rate * (1 + cos_pi(progress)) / 2;
    ++state.steps;
    state.skipped_in_a_row = 0;
    state.loss_sum += state.loss;
    state.take = 1;
    state.gradient_scale = job.clip_norm > 0 && state.gradient_norm > job.clip_norm
                               ? job.clip_norm / state.gradient_norm
                               : 1;
    state.step_size = rate / (1 - pow(job.beta1, state.steps));
    state.over_root_correction = 1 / sqrt(1 - pow(job.beta2, state.steps));
    state.decay = 1 - rate * job.decoupled_decay;
}

/// Kingma and Ba (2014), with the decoupled decay of Loshchilov and Hutter (2017).
template <class T>
class AdamRule {
public:
    FLOWGPU_INLINE explicit AdamRule(const AdamUpdate& job) : job_(job), state_(*job.state) {}

    [[nodiscard]] FLOWGPU_INLINE bool taken() const { return state_.take != 0; }

    FLOWGPU_INLINE void operator()(std::int64_t i) const {
        T& parameter = static_cast<T*>(job_.parameters)[i];
        T& mean = static_cast<T*>(job_.mean)[i];
        T& variance = static_cast<T*>(job_.variance)[i];
        const T g = static_cast<const T*>(job_.gradient)[i] * T(state_.gradient_scale) +
                    T(job_.coupled_decay) * parameter;
        // The moments of a dead unit decay toward 0, and subnormal numbers are slow on many CPUs.
        const auto flushed = [](T x) { return abs(x) < T(1e-30) ? T(0) : x; };
        const T new_mean = flushed(mean + T(1 - job_.beta1) * (g - mean));
        const T new_variance = flushed(variance + T(1 - job_.beta2) * (g * g - variance));
        mean = new_mean;
        variance = new_variance;
        parameter = parameter * T(state_.decay) -
                    T(state_.step_size) * new_mean /
                        (sqrt(new_variance) * T(state_.over_root_correction) + T(job_.epsilon));
    }

private:
    AdamUpdate job_;
    AdamState state_;
};

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
