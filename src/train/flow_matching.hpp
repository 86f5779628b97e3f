#pragma once

#include "src/flows/model.hpp"

namespace flowgpu::train {

/// Throws ArgumentError unless the flow is one `continuous` layer with fixed times.
void require_flow_matching(const flows::Model& model);

/// The loss of each row of `call.in`, on the tape. The call's seed and rows give the noise.
Tensor flow_matching_losses(const flows::Model& model, const flows::Call& call);

}  // namespace flowgpu::train
