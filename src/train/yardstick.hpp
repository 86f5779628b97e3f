#pragma once

// How well a table is fitted, and what to compare that with.

#include "src/train/dataset.hpp"

namespace flowgpu::train {

/// The weighted mean of the losses of a table's rows. A row counts as at most 30 nats and 10
/// interquartile ranges above the median, so that an outlier does not decide which epoch is best.
/// NaN if over 1% of the rows have no finite loss.
double capped_mean(std::vector<double> losses, const Table& table);

/// That mean for a Gaussian whose mean is linear in the context, fitted to the training rows. It is
/// over the validation rows if there are any. Past 256 columns, the covariance is diagonal.
double gaussian_loss(const Dataset& dataset, const flows::Scaling& features);

}  // namespace flowgpu::train
