#pragma once

#include "src/flows/margin.hpp"
#include "src/train/source.hpp"

namespace flowgpu::train {

/// The inverse of the Cholesky factor of a correlation matrix. A column that the earlier ones
/// determine gets a tiny variance.
Tensor whitening(const Tensor& correlation);

/// Curved margins bend a linear relation, which a network must then unbend. For each feature that
/// is closer to linear in the context before the margins than behind them, this gives its slopes on
/// the context. For the others it gives none.
std::vector<std::vector<double>> find_slopes(const Source& source, const flows::Scalings& scalings,
                                             DType precision);

/// A feature less its slopes times the context, as a table of one column.
Tensor residual_of(const Source& source, int feature, const std::vector<double>& slopes);

}  // namespace flowgpu::train
