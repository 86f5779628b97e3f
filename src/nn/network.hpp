#pragma once

#include <string>
#include <vector>

#include "src/compiler/matrix.hpp"
#include "src/nn/masks.hpp"
#include "src/nn/parameters.hpp"

namespace flowgpu::nn {

using compiler::Matrix;
using kernels::Activation;

/// One linear map of a network, and what follows it.
struct Stage {
    Matrix matrix;
    Activation activation = Activation::none;
    bool normalize = false;
    bool adds_skip = false;  ///< closes a residual block: adds the input of the stage before
};

/// The last stage gives the outputs, and is only a linear map.
using Network = std::vector<Stage>;

struct NetworkOptions {
    std::vector<int> hidden_features{64, 64};
    Activation activation = Activation::relu;
    bool normalize = false;
    bool residual = false;
    bool bias = true;
    /// Scales the fresh weights of the last stage. With 0, the outputs start at 0.
    double output_gain = 1;

    /// At least as many as the network has.
    [[nodiscard]] double parameter_count(double inputs, double outputs) const;
};

/// Declares a multilayer perceptron, with its tensors named as in Zuko's MLP.
Network make_mlp(Parameters& parameters, const std::string& name, int inputs, int outputs,
                 const NetworkOptions& options);

/// The same for Zuko's MaskedMLP, with `repeat` outputs for each row of the adjacency.
Network make_masked_mlp(Parameters& parameters, const std::string& name, const Mask& adjacency,
                        int repeat, const NetworkOptions& options);

/// A network without inputs, whose outputs are just these numbers.
Network make_constant(int outputs, std::function<Source(int output)> source, bool trainable);

}  // namespace flowgpu::nn
