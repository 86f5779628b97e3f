#pragma once

#include "src/train/dataset.hpp"

namespace flowgpu::train {

/// What a run minimises.
class Objective {
public:
    virtual ~Objective() = default;

    [[nodiscard]] virtual std::int64_t steps_per_epoch() const = 0;
    /// Tells objectives apart, so that a checkpoint is not resumed with another.
    [[nodiscard]] virtual std::string fingerprint() const = 0;

    /// Prepares for the steps from `step` to the end of its epoch.
    virtual void begin(std::int64_t /*step*/) {}
    /// Adds this rank's share of the gradient to `gradient`, and returns its share of the loss.
    virtual Tensor differentiate(std::int64_t step, const Tensor& gradient) = 0;
    /// Whether this step queues the same work as every other for which this is true.
    [[nodiscard]] virtual bool is_replayable(std::int64_t /*step*/) const { return false; }

    /// The validation loss, over all ranks, if there are rows for one.
    [[nodiscard]] virtual std::optional<double> validate() const { return std::nullopt; }
    /// What makes the loss non-finite, if that can be told.
    [[nodiscard]] virtual std::string diagnose() const { return ""; }
};

std::unique_ptr<Objective> make_data_objective(const Flow& flow, const Dataset& dataset,
                                               const TrainOptions& options);

}  // namespace flowgpu::train
