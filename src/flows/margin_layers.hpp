#pragma once

#include "src/flows/margin.hpp"
#include "src/nn/parameters.hpp"
#include "src/transforms/layer.hpp"

namespace flowgpu::flows {

/// The layers that apply the margins. They are null where there is nothing to do.
struct MarginLayers {
    /// From the data's units to the layers'. Its inverse rounds discrete columns.
    transforms::LayerPointer features;
    transforms::LayerPointer context;
    /// Goes in front of `features` in training: it adds uniform noise of one step to discrete ones.
    transforms::LayerPointer noise;
};

/// How many constants the layers need at most.
std::size_t count_margin_constants(std::size_t features, std::size_t context);

/// Writes the layers' constants to `block`, which has room for that many.
MarginLayers make_margin_layers(const Scalings& scalings, nn::Parameters& parameters,
                                nn::Block block);

}  // namespace flowgpu::flows
