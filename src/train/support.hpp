#pragma once

#include "src/train/dataset.hpp"

namespace flowgpu::train {

/// Throws ArgumentError, naming the row and if possible the column, unless the flow gives every row
/// of the table a density.
void check_support(const Flow& flow, const Table& table);

}  // namespace flowgpu::train
