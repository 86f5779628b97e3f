#pragma once

// A definition is first read whole into recipes, which allocate nothing, and only then built. So a
// typo is reported before any complaint about the weights, and limits hold before memory is spent.

#include "flowgpu/custom.hpp"
#include "kernels/backend.hpp"
#include "src/flows/margin.hpp"
#include "src/flows/options.hpp"
#include "src/flows/segment.hpp"
#include "src/transforms/conditioned.hpp"

namespace flowgpu::flows {

using transforms::LayerPointer;
using transforms::Site;

struct Widths {
    int features = 0;
    int context = 0;
    const std::map<std::string, LayerFactory>* types = nullptr;  ///< the caller's, while reading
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
    bool restricted_inverse = false;
    double spline_bound = 0;      ///< for plots
    bool circular = false;        ///< it takes every feature as an angle
    bool has_components = false;  ///< it learns nothing while its components are alike
    bool polynomial = false;
    bool masks_context = false;  ///< some features must not depend on some of the context
};

struct BaseRecipe {
    LayerRecipe layer;
    bool bounded = false;  ///< its noise is uniform, not normal
    int extra_noise = 0;
};

struct FlowRecipe {
    Widths widths;
    std::vector<LayerRecipe> layers;
    BaseRecipe base;
    bool single_transform = false;  ///< Zuko does not number the layer's tensors
    /// What to tell someone whose weights do not fit.
    std::string hint;
    std::string definition;      ///< with the defaults
    std::vector<Bounds> bounds;  ///< of each feature

    /// Whether the layers and the base take any real numbers, so that data may be mapped first.
    [[nodiscard]] bool is_unrestricted() const;
    [[nodiscard]] bool takes_angles() const;
    /// Whether margins may have slopes.
    [[nodiscard]] bool may_subtract_context() const;
    /// What the definition says of the margins.
    [[nodiscard]] Scalings unfitted_scalings() const;
};

FlowRecipe read_definition(const io::Json& definition,
                           const std::map<std::string, LayerFactory>& registered);

// The parts that presets and explicit flows share.

struct UnivariateRecipe {
    std::string summary;
    transforms::Univariate univariate;
    bool circular = false;
    /// For a bijection that is a network.
    std::function<std::shared_ptr<const transforms::NeuralBijection>(const Site&)> build_network;
    double parameters_per_feature = 0;
    /// Scales the random parameters of a fresh layer. 0 starts at the identity, but components that
    /// are interchangeable must differ, or they would stay equal.
    double start_spread = 0;
    bool has_components = false, polynomial = false;  ///< see LayerRecipe
};

struct ConditioningRecipe {
    UnivariateRecipe univariate;
    nn::NetworkOptions network;

    bool periodic = false;

    [[nodiscard]] transforms::Conditioning build(const Site& site) const;
};

/// Reads the keys of the univariate of this type, which may stand in a preset's own object.
UnivariateRecipe read_univariate(const std::string& type, Options& options);
/// A preset's neural bijection, whose network's keys stand under "network".
UnivariateRecipe read_neural(Options& options, bool integrated);
/// Reads the key "univariate".
UnivariateRecipe read_univariate(Options& options);
nn::NetworkOptions read_network(Options& options, bool masked,
                                const char* default_activation = "relu");
LayerRecipe read_layer(Options& options, Widths widths);
LayerRecipe read_registered(Options& options, Widths widths, const std::string& type,
                            const LayerFactory& factory);
BaseRecipe read_base(Options& options, Widths widths);
/// A GMM that is the whole definition has no "base." in front of its tensors.
BaseRecipe read_mixture(Options& options, Widths widths, bool whole);

LayerRecipe rotation_recipe(Widths widths);
LayerRecipe softclip_recipe(double bound);

/// Gives a fresh layer its mask or its order, which may be random.
using Arrangement = std::function<std::vector<int>(nn::Parameters&)>;

LayerRecipe elementwise_recipe(Widths widths, const ConditioningRecipe& conditioning);
LayerRecipe coupling_recipe(Widths widths, const ConditioningRecipe& conditioning,
                            Arrangement mask);
LayerRecipe autoregressive_recipe(Widths widths, const ConditioningRecipe& conditioning,
                                  Arrangement order, const transforms::Dependence& dependence);
/// Reads "passes" and "adjacency".
transforms::Dependence read_dependence(Options& options, Widths widths);

BaseRecipe normal_base(std::vector<double> loc, std::vector<double> scale);
BaseRecipe uniform_base(std::vector<double> lower, std::vector<double> upper);

}  // namespace flowgpu::flows
