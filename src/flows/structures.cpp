// Recipes for the layers that a network conditions.

#include "kernels/message.hpp"
#include "src/flows/recipe.hpp"
#include "src/io/limits.hpp"

namespace flowgpu::flows {
namespace {

/// The network reads at most `inputs` numbers.
LayerRecipe describe(const char* structure, Widths widths, int inputs,
                     const ConditioningRecipe& conditioning) {
    const double outputs =
        static_cast<double>(widths.features) * conditioning.univariate.univariate.parameter_count();
    LayerRecipe recipe{message(structure, ", ", conditioning.univariate.summary), outputs, {}};
    recipe.spline_bound = conditioning.univariate.summary.find("rqs") == std::string::npos
                              ? 0
                              : conditioning.univariate.univariate.settings.bound;
    recipe.restricted = recipe.restricted_inverse =
        conditioning.univariate.circular || conditioning.periodic;
    recipe.has_components = conditioning.univariate.has_components;
    recipe.polynomial = conditioning.univariate.polynomial;
    recipe.circular = conditioning.univariate.circular;
    recipe.parameter_count += widths.features * conditioning.univariate.parameters_per_feature;
    if (inputs == 0) return recipe;
    recipe.parameter_count += conditioning.network.parameter_count(
        inputs + (conditioning.periodic ? widths.features : 0), outputs);
    recipe.summary += conditioning.network.residual ? ", residual network" : ", network";
    for (const int width : conditioning.network.hidden_features)
        recipe.summary += message(' ', width);
    return recipe;
}

}  // namespace

transforms::Conditioning ConditioningRecipe::build(const Site& site) const {
    transforms::Conditioning conditioning{univariate.univariate, network, periodic};
    conditioning.network.output_gain = univariate.start_spread;
    if (univariate.build_network) conditioning.univariate.neural = univariate.build_network(site);
    return conditioning;
}

nn::NetworkOptions read_network(Options& options, bool masked, const char* default_activation) {
    nn::NetworkOptions network;
    network.hidden_features = options.integers("hidden_features", network.hidden_features,
                                               {1, limits::width}, {0, limits::hidden_layers});
    network.activation = static_cast<nn::Activation>(
        1 + options.choice("activation", default_activation,
                           {"relu", "leaky_relu", "elu", "gelu", "silu", "softplus", "tanh"}));
    network.residual = options.flag("residual", false);
    network.normalize = options.flag("normalize", false);
    network.bias = options.flag("bias", true);
    if (network.normalize && masked) {
        options.fail(
            "normalize",
            "layer normalisation mixes all units, so an autoregressive layer cannot have it");
    }
    if (network.normalize && std::ranges::count(network.hidden_features, 1) > 0) {
        options.fail("normalize", "a hidden layer of one unit has no variance to normalise by");
    }
    return network;
}

transforms::Dependence read_dependence(Options& options, Widths widths) {
    transforms::Dependence dependence;
    dependence.passes = options.integer("passes", widths.features, {1, 1e9});
    if (!options.has("adjacency")) return dependence;
    const nn::Mask& adjacency = dependence.adjacency = options.mask("adjacency", widths.features);
    if (adjacency.columns != widths.features &&
        adjacency.columns != widths.features + widths.context) {
        options.fail("adjacency", message("needs a column for each of the ", widths.features,
                                          " features, and may have ", widths.context,
                                          " more for the context, but has ", adjacency.columns));
    }
    for (int i = 0; i < widths.features; ++i) {
        if (!adjacency(i, i))
            options.fail(message("adjacency/", i, '/', i), "the diagonal must hold ones");
    }
    return dependence;
}

LayerRecipe elementwise_recipe(Widths widths, const ConditioningRecipe& conditioning) {
    LayerRecipe recipe = describe("elementwise", widths, widths.context, conditioning);
    recipe.build = [=](const Site& site) {
        return make_elementwise(site, conditioning.build(site));
    };
    return recipe;
}

LayerRecipe coupling_recipe(Widths widths, const ConditioningRecipe& conditioning,
                            Arrangement mask) {
    if (widths.features == 1) return elementwise_recipe(widths, conditioning);
    LayerRecipe recipe =
        describe("coupling", widths, widths.features + widths.context, conditioning);
    recipe.build = [=, mask = std::move(mask)](const Site& site) {
        return make_coupling(site, conditioning.build(site), mask(*site.parameters));
    };
    return recipe;
}

LayerRecipe autoregressive_recipe(Widths widths, const ConditioningRecipe& conditioning,
                                  Arrangement order, const transforms::Dependence& dependence) {
    if (widths.features == 1) return elementwise_recipe(widths, conditioning);
    LayerRecipe recipe =
        describe("autoregressive", widths, widths.features + widths.context, conditioning);
    recipe.masks_context = dependence.adjacency.columns > widths.features;
    recipe.build = [=, order = std::move(order)](const Site& site) {
        return make_autoregressive(
            site, conditioning.build(site),
            {order(*site.parameters), dependence.passes, dependence.adjacency});
    };
    return recipe;
}

}  // namespace flowgpu::flows
