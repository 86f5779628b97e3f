#pragma once

// Each loss is a single number on the tape.

#include <functional>

#include "flowgpu/flow.hpp"

#pragma GCC visibility push(default)
namespace flowgpu {

/// -sum(w log_prob) / sum(w). `weights` has a number for each row, and is all ones if left out.
Tensor negative_log_likelihood(const Flow& flow, const Tensor& x, const Tensor& context = {},
                               const Tensor& weights = {});

/// The mean squared error of a CNF's field on straight paths from the rows to draws of the base.
Tensor flow_matching_loss(const Flow& flow, const Tensor& x, std::uint64_t seed,
                          const Tensor& context = {});

/// The log of a density that need not be normalised, and its gradient, at rows x (rows, features).
/// If it computes `log_prob` from x with tensor operations, it may leave `gradient` undefined.
using Target = std::function<Score(const Tensor& x)>;

/// mean(log q(x) - log p(x)) over `count` draws x of the flow q: the Kullback-Leibler divergence
/// from the target p, up to the log of p's normalising constant.
Tensor reverse_kl(const Flow& flow, const Target& target, std::int64_t count, std::uint64_t seed,
                  const Tensor& context = {});

/// The variance of the weight f / q that estimates the integral of f, as in neural importance
/// sampling (Mueller et al. 2019, arXiv:1808.03856). It is divided by the squared mean of |f| / q,
/// so that the scale of f does not matter. `samples` are draws of this flow or of an
/// earlier one, with their log densities at that time, and `integrand` is f at each.
Tensor variance_loss(const Flow& flow, const Samples& samples, const Tensor& integrand,
                     const Tensor& context = {});

}  // namespace flowgpu
#pragma GCC visibility pop
