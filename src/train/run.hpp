#pragma once

#include "src/train/checkpoint.hpp"
#include "src/train/objective.hpp"

namespace flowgpu::train {

/// What a run starts from.
struct Plan {
    /// Throws if the options are invalid, or if the checkpoint cannot be written or is in the way.
    Plan(const Flow& flow, TrainOptions given);

    std::optional<Checkpoint> checkpoint;  ///< the one to carry on from
    TrainOptions options;
    bool standardized;   ///< whether the features have margins, which a checkpoint must agree with
    TrainReport report;  ///< what is known before the first step
    bool has_stepped = false;
};

/// The training loop: steps, validation, early stopping and checkpoints.
TrainReport run(const Flow& flow, Objective& objective, Plan& plan);

}  // namespace flowgpu::train
