#pragma once

#include "src/transforms/conditioned.hpp"

namespace flowgpu::transforms {

/// y = L U x. The tensor LU holds L on and below its diagonal, and above it U, whose diagonal is 1.
LayerPointer make_lu(const Site& site);
/// y = exp(A - A') x.
LayerPointer make_rotation(const Site& site);
/// y[i] = x[order[i]].
LayerPointer make_permutation(const Site& site, const std::vector<int>& order);

/// Whether `order` holds each of 0 to its size - 1 once.
bool is_permutation(const std::vector<int>& order);

}  // namespace flowgpu::transforms
