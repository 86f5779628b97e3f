// The types of a whole definition: Zuko's presets, and the explicit Flow.

#include <array>

#include "kernels/message.hpp"
#include "src/flows/continuous.hpp"
#include "src/io/limits.hpp"

namespace flowgpu::flows {
namespace {

int read_transform_count(Options& options) { return options.integer("transforms", 3, {1, limits::layers}); }

/// Autoregressive layers whose orders alternate between forward and backward, or are random.
void add_autoregressive(Options& options, FlowRecipe& flow, const UnivariateRecipe& univariate) {
    const int features = flow.widths.features;
    const int count = read_transform_count(options);
    const bool random = options.flag("randperm", false);
    const ConditioningRecipe conditioning{univariate, read_network(options, features > 1)};
    const transforms::Dependence dependence = read_dependence(options, flow.widths);
    for (int i = 0; i < count; ++i) {
        const auto order = [=](nn::Parameters& parameters) {
            std::vector<int> ranks = random ? parameters.permutation(features) : transforms::first_integers(features);
            if (i % 2 == 1) std::ranges::reverse(ranks);
            return ranks;
        };
        flow.layers.push_back(autoregressive_recipe(flow.widths, conditioning, order, dependence));
    }
}

void read_nice(Options& options, FlowRecipe& flow) {
    const int features = flow.widths.features;
    const int count = read_transform_count(options);
    const bool random = options.flag("randmask", false);
    const ConditioningRecipe conditioning{read_univariate(options), read_network(options, false)};
    for (int i = 0; i < count; ++i) {
        flow.layers.push_back(coupling_recipe(flow.widths, conditioning, [=](nn::Parameters& parameters) {
            std::vector<int> mask = random ? parameters.permutation(features) : transforms::first_integers(features);
            for (int& bit : mask) bit = bit % 2 == i % 2 ? 1 : 0;
            return mask;
        }));
    }
}

void read_maf(Options& options, FlowRecipe& flow) { add_autoregressive(options, flow, read_univariate(options)); }

void read_nsf(Options& options, FlowRecipe& flow) { add_autoregressive(options, flow, read_univariate("rqs", options)); }

void read_cnf(Options& options, FlowRecipe& flow) {
    flow.layers.push_back(read_continuous(options, flow.widths));
    flow.single_transform = true;
}

void read_flow(Options& options, FlowRecipe& flow) {
    options.objects("transform", limits::layers, [&](Options& layer) { flow.layers.push_back(read_layer(layer, flow.widths)); });
    flow.base = read_base(options, flow.widths);
}

struct Type {
    const char* name;
    void (*read)(Options&, FlowRecipe&);
};

constexpr auto types = std::to_array<Type>(
    {{"NICE", read_nice}, {"RealNVP", read_nice}, {"MAF", read_maf}, {"NSF", read_nsf}, {"CNF", read_cnf}, {"Flow", read_flow}});

}  // namespace

FlowRecipe read_definition(const io::Json& definition) {
    FlowRecipe flow;
    flow.definition = Options::read(definition, [&](Options& options) {
        const Type& type = choose_type(options, types);
        const int features = options.integer("features", std::nullopt, {1, limits::features});
        flow.widths = {features, options.integer("context", 0, {0, limits::context})};
        flow.base = normal_base(std::vector<double>(features, 0), std::vector<double>(features, 1));
        type.read(options, flow);

        double count = flow.base.layer.parameter_count;
        for (const LayerRecipe& layer : flow.layers) count += layer.parameter_count;
        if (count > limits::parameters) {
            options.fail("", message("the flow would have about ", count, " parameters, and the limit is ", limits::parameters));
        }
    });
    return flow;
}

}  // namespace flowgpu::flows
