#pragma once

#include "flowgpu/transform.hpp"
#include "src/transforms/univariate.hpp"

namespace flowgpu::transforms {

/// Applies a bijection, or its inverse, on parameter tensors whose last axes are known to be right.
Mapped apply_standalone(const Univariate& univariate, const std::vector<Tensor>& parameters,
                        const Tensor& in, bool inverse);

}  // namespace flowgpu::transforms
