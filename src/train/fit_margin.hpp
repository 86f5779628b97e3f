#pragma once

// One column's margin, from its values.

#include "src/flows/margin.hpp"
#include "src/train/column.hpp"

namespace flowgpu::train {

/// Sets the step, the origin and the limits if the column is discrete, and otherwise clears them.
/// It is discrete if it holds whole numbers, or a few evenly spaced values many times each.
void find_steps(flows::Margin& margin, const Column& column, DType precision);

/// Fits everything but the steps, for a column of so many rows.
void fit_margin(flows::Margin& margin, const Column& column, std::int64_t rows);

/// The same for an angle, which is in radians or degrees. A column that is neither gets a turn
/// that is wider than its range. Returns false if that would leave most rows in a sliver of it.
[[nodiscard]] bool fit_angle(flows::Margin& margin, const Column& column, DType precision,
                             bool may_be_discrete);

/// The column as training sees it behind the bounds: dequantised, and on the whole line.
Column unbounded(const flows::Margin& margin, const Column& column);

}  // namespace flowgpu::train
