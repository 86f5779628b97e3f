#pragma once

#include "src/flows/margin.hpp"
#include "src/train/column.hpp"

namespace flowgpu::train {

/// Sets the margin's center, width, loc and scale to those of the likeliest Johnson S_U
/// distribution. Unless `rows` rows show that to beat a normal one, the margin is a straight line.
void fit_johnson(flows::Margin& margin, const Column& column, std::int64_t rows);

}  // namespace flowgpu::train
