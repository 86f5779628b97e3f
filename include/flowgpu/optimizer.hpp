#pragma once

#include <limits>
#include <vector>

#include "flowgpu/tensor.hpp"

#pragma GCC visibility push(default)
namespace flowgpu {

struct AdamOptions {
    double learning_rate = 1e-3;
    double beta1 = 0.9;
    double beta2 = 0.999;
    double epsilon = 1e-8;
    double weight_decay = 0;
    /// AdamW: the decay shrinks the parameters. Otherwise it is added to the gradient.
    bool decoupled = true;
    /// A longer gradient is scaled down to this L2 norm. 0 is no limit.
    double clip_norm = 0;
    /// The rate falls to 0 along half a cosine over this many steps. With 0 it is constant.
    std::int64_t cosine_steps = 0;
    /// After this many steps in a row were skipped, all later ones are ignored.
    std::int64_t halt_after = std::numeric_limits<std::int32_t>::max();
};

struct AdamStatus {
    std::int64_t steps;    ///< taken
    std::int64_t skipped;  ///< because the loss or the gradient was not finite
    bool halted;
    double loss;           ///< of the latest step
    double gradient_norm;  ///< of the latest step, before clipping
    double loss_sum;       ///< over all the steps taken
};

/// Adam and AdamW. A step is a few fused kernels, and never waits for the device. A step whose loss
/// or gradient is not finite changes neither the parameters nor the moments, and is counted.
class Adam {
public:
    /// Contiguous tensors of one precision and device, which steps write to.
    explicit Adam(std::vector<Tensor> parameters, const AdamOptions& options = {});

    /// One gradient for each parameter. `loss` is a single number, or undefined.
    void step(const std::vector<Tensor>& gradients, const Tensor& loss = {});
    /// Differentiates a loss on the tape by the parameters, and steps.
    void minimize(const Tensor& loss);

    /// Waits for the device.
    [[nodiscard]] AdamStatus status() const;

    /// Everything that it remembers: its counters, then the two moments of each parameter. Copying
    /// these into another optimiser's lets that one carry on.
    [[nodiscard]] const std::vector<Tensor>& state() const { return state_; }

private:
    std::vector<Tensor> parameters_;
    AdamOptions options_;
    std::vector<Tensor> state_;
};

}  // namespace flowgpu
#pragma GCC visibility pop
