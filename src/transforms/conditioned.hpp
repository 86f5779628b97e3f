#pragma once

// Layers that apply a univariate bijection whose parameters a network computes. Elementwise,
// coupling and autoregressive layers differ only in what that network may read.

#include "src/nn/network.hpp"
#include "src/transforms/layer.hpp"
#include "src/transforms/univariate.hpp"

namespace flowgpu::transforms {

/// Where a layer's tensors are declared, and how wide its rows are.
struct Site {
    nn::Parameters* parameters;
    std::string name;  ///< the prefix of its tensors
    int features;
    int context;
};

struct Conditioning {
    Univariate univariate;
    nn::NetworkOptions network;
    bool periodic = false;  ///< the network reads each feature's cosine and sine
};

/// Which features an autoregressive layer lets each feature read.
struct Dependence {
    std::vector<int> order;  ///< the rank of each feature
    int passes = 0;          ///< ranks are merged into this many groups
    /// Used instead if it has rows: features by features, or by features and context.
    nn::Mask adjacency;
};

LayerPointer make_elementwise(const Site& site, const Conditioning& conditioning);
/// The features where `mask` is set stay as they are, and condition the others.
LayerPointer make_coupling(const Site& site, const Conditioning& conditioning,
                           const std::vector<int>& mask);
LayerPointer make_autoregressive(const Site& site, const Conditioning& conditioning,
                                 const Dependence& dependence);

/// The general form. The network reads the features `read`, then `context` numbers of the context,
/// and gives the parameters of the features `changed`. If `periodic`, each feature is two inputs.
LayerPointer make_conditioned(const Univariate& univariate, nn::Network network,
                              const std::vector<int>& read, int context, std::vector<int> changed,
                              bool periodic = false);

/// An elementwise layer whose parameters are stored: one block for each of the univariate's shapes.
LayerPointer make_stored(const Univariate& univariate, int features,
                         const std::vector<nn::Block>& blocks);

/// 0, 1, ..., count - 1.
std::vector<int> first_integers(int count);

}  // namespace flowgpu::transforms
