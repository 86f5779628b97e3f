#pragma once

#include "src/train/objective.hpp"

namespace flowgpu::train {

/// Throws if the options are invalid, or if the checkpoint cannot be written or is in the way.
void check_options(const TrainOptions& options);

/// The training loop: steps, validation, early stopping and checkpoints.
TrainReport run(const Flow& flow, Objective& objective, const TrainOptions& options);

}  // namespace flowgpu::train
