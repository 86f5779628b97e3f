#pragma once

// Margins as the tensors "standardization.x.*" and "standardization.context.*" of a model file.

#include "src/flows/margin.hpp"
#include "src/nn/parameters.hpp"

namespace flowgpu::flows {

/// Moves the tensors, if there are any, out of `records`. `unfitted` has the definition's part.
/// Throws DefinitionError.
Scalings take_scalings(nn::Records& records, Scalings unfitted);
void add_scalings(nn::Records& records, const Scalings& scalings);

/// Whether they are only shifts and scales, which is all that format 1 holds.
bool are_plain(const Scalings& scalings);
/// With each number as a file of that precision holds it.
Scalings rounded_to(DType dtype, Scalings scalings);

}  // namespace flowgpu::flows
