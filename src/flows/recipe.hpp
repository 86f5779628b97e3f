#pragma once

// A definition is first read whole into recipes, which allocate nothing, and only then built. So a
// typo is reported before any complaint about the weights, and limits hold before memory is spent.

#include "kernels/backend.hpp"
#include "src/flows/options.hpp"
#include "src/flows/segment.hpp"
#include "src/transforms/conditioned.hpp"

namespace flowgpu::flows {

using transforms::LayerPointer;
using transforms::Site;

struct Widths {
    int features = 0;
    int context = 0;
};

struct SegmentSetting {
    std::shared_ptr<nn::Parameters> parameters;
    kernels::Usage usage;
};

struct LayerRecipe {
    std::string summary;
    double parameter_count = 0;  ///< at most
    std::function<LayerPointer(const Site&)> build;
    /// Instead of `build`, for a layer that cannot be part of a tile program.
    std::function<SegmentPointer(const Site&, const SegmentSetting&)> build_segment;
    /// It is defined only on part of the space, so data must reach it unscaled.
    bool restricted = false;
    double spline_bound = 0;  ///< for plots
};

struct BaseRecipe {
    LayerRecipe layer;
    bool bounded = false;  ///< its noise is uniform, not normal
};

struct FlowRecipe {
    Widths widths;
    std::vector<LayerRecipe> layers;
    BaseRecipe base;
    bool single_transform = false;  ///< Zuko does not number the layer's tensors
    std::string definition;  ///< with the defaults
};

FlowRecipe read_definition(const io::Json& definition);

// The parts that presets and explicit flows share.

struct UnivariateRecipe {
    std::string summary;
    transforms::Univariate univariate;
};

struct ConditioningRecipe {
    UnivariateRecipe univariate;
    nn::NetworkOptions network;

    [[nodiscard]] transforms::Conditioning build() const { return {univariate.univariate, network}; }
};

/// Reads the keys of the univariate of this type, which may stand in a preset's own object.
UnivariateRecipe read_univariate(const std::string& type, Options& options);
/// Reads the key "univariate".
UnivariateRecipe read_univariate(Options& options);
nn::NetworkOptions read_network(Options& options, bool masked, const char* default_activation = "relu");
LayerRecipe read_layer(Options& options, Widths widths);
BaseRecipe read_base(Options& options, Widths widths);

/// Gives a fresh layer its mask or its order, which may be random.
using Arrangement = std::function<std::vector<int>(nn::Parameters&)>;

LayerRecipe elementwise_recipe(Widths widths, const ConditioningRecipe& conditioning);
LayerRecipe coupling_recipe(Widths widths, const ConditioningRecipe& conditioning, Arrangement mask);
LayerRecipe autoregressive_recipe(Widths widths, const ConditioningRecipe& conditioning, Arrangement order,
                                  const transforms::Dependence& dependence);
/// Reads "passes" and "adjacency".
transforms::Dependence read_dependence(Options& options, Widths widths);

BaseRecipe normal_base(std::vector<double> loc, std::vector<double> scale);
BaseRecipe uniform_base(std::vector<double> lower, std::vector<double> upper);

}  // namespace flowgpu::flows
