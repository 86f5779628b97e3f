#pragma once

#include "src/transforms/conditioned.hpp"

namespace flowgpu::distributions {

/// The shapes of Zuko's parameters: logits, locs, log diagonals and, if full, lower triangles.
std::vector<Shape> mixture_shapes(const kernels::Mixture& mixture);

/// A Gaussian mixture as a base. It draws from one more normal number than it has features.
/// `prefix` goes in front of "phi" or "hyper".
transforms::LayerPointer make_mixture(const transforms::Site& site, const std::string& prefix,
                                      const kernels::Mixture& mixture,
                                      const nn::NetworkOptions& network);

}  // namespace flowgpu::distributions
