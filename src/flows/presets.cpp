// The types of a whole definition: Zuko's presets, and the explicit Flow.

#include <array>

#include "kernels/message.hpp"
#include "src/flows/continuous.hpp"
#include "src/io/limits.hpp"

namespace flowgpu::flows {
namespace {

int read_transform_count(Options& options) {
    return options.integer("transforms", 3, {1, limits::layers});
}

/// Autoregressive layers whose orders alternate between forward and backward, or are random.
void add_autoregressive(Options& options, FlowRecipe& flow, const UnivariateRecipe& univariate,
                        bool periodic = false) {
    const int features = flow.widths.features;
    const int count = read_transform_count(options);
    const bool random = options.flag("randperm", false);
    const ConditioningRecipe conditioning{univariate, read_network(options, features > 1),
                                          periodic};
    const transforms::Dependence dependence = read_dependence(options, flow.widths);
    for (int i = 0; i < count; ++i) {
        const auto order = [=](nn::Parameters& parameters) {
            std::vector<int> ranks =
                random ? parameters.permutation(features) : transforms::first_integers(features);
            if (i % 2 == 1) std::ranges::reverse(ranks);
            return ranks;
        };
        flow.layers.push_back(autoregressive_recipe(flow.widths, conditioning, order, dependence));
    }
}

void put_between(FlowRecipe& flow, const LayerRecipe& layer) {
    for (std::size_t i = flow.layers.size() - 1; i > 0; --i)
        flow.layers.insert(flow.layers.begin() + static_cast<std::ptrdiff_t>(i), layer);
}

/// Zuko clips between these layers, which loses some of the density. We do so only if asked.
void add_unclipped(Options& options, FlowRecipe& flow, const UnivariateRecipe& univariate) {
    add_autoregressive(options, flow, univariate);
    if (options.has("softclip")) {
        put_between(
            flow, softclip_recipe(options.number("softclip", std::nullopt,
                                                 {transforms::min_bound, transforms::max_bound})));
    } else {
        flow.hint = R"(for weights from Zuko's own class, add "softclip": 11 to the definition)";
    }
}

void read_nice(Options& options, FlowRecipe& flow) {
    const int features = flow.widths.features;
    const int count = read_transform_count(options);
    const bool random = options.flag("randmask", false);
    const ConditioningRecipe conditioning{read_univariate(options), read_network(options, false)};
    for (int i = 0; i < count; ++i) {
        flow.layers.push_back(
            coupling_recipe(flow.widths, conditioning, [=](nn::Parameters& parameters) {
                std::vector<int> mask = random ? parameters.permutation(features)
                                               : transforms::first_integers(features);
                for (int& bit : mask) bit = bit % 2 == i % 2 ? 1 : 0;
                return mask;
            }));
    }
}

void read_maf(Options& options, FlowRecipe& flow) {
    add_autoregressive(options, flow, read_univariate(options));
}

void read_nsf(Options& options, FlowRecipe& flow) {
    add_autoregressive(options, flow, read_univariate("rqs", options));
}

void read_ncsf(Options& options, FlowRecipe& flow) {
    const bool periodic = options.flag("periodic", true);
    add_autoregressive(options, flow, read_univariate("circular_rqs", options), periodic);
    constexpr double edge = kernels::pi + 1e-5;
    flow.base = uniform_base(std::vector<double>(flow.widths.features, -edge),
                             std::vector<double>(flow.widths.features, edge));
    if (periodic)
        flow.hint = R"(for weights from Zuko's own class, add "periodic": false to the definition)";
}

void read_sospf(Options& options, FlowRecipe& flow) {
    add_unclipped(options, flow, read_univariate("sos", options));
}
void read_bpf(Options& options, FlowRecipe& flow) {
    add_autoregressive(options, flow, read_univariate("bounded_bernstein", options));
}
void read_naf(Options& options, FlowRecipe& flow) {
    add_unclipped(options, flow, read_neural(options, false));
}
void read_unaf(Options& options, FlowRecipe& flow) {
    add_unclipped(options, flow, read_neural(options, true));
}

void read_gf(Options& options, FlowRecipe& flow) {
    flow.layers.assign(read_transform_count(options),
                       elementwise_recipe(flow.widths, {read_univariate("gaussianization", options),
                                                        read_network(options, false)}));
    put_between(flow, rotation_recipe(flow.widths));
}

void read_gmm(Options& options, FlowRecipe& flow) {
    flow.base = read_mixture(options, flow.widths, true);
}

void read_cnf(Options& options, FlowRecipe& flow) {
    flow.layers.push_back(read_continuous(options, flow.widths));
    flow.single_transform = true;
}

void read_flow(Options& options, FlowRecipe& flow) {
    options.objects("transform", limits::layers,
                    [&](Options& layer) { flow.layers.push_back(read_layer(layer, flow.widths)); });
    flow.base = read_base(options, flow.widths);
}

void read_bounds(Options& options, FlowRecipe& flow) {
    const int features = flow.widths.features;
    const std::vector<double> lower = options.optional_numbers("lower", Bounds{}.lower, features);
    const std::vector<double> upper = options.optional_numbers("upper", Bounds{}.upper, features);
    for (int i = 0; i < features; ++i) {
        flow.bounds.push_back({lower[i], upper[i]});
        if (upper[i] - lower[i] < 1e-37)
            options.fail("upper",
                         message("must be above lower, but for feature ", i, " it is not"));
        if (!flow.bounds[i].any() || flow.is_unrestricted() || flow.takes_angles()) continue;
        options.fail(flow.bounds[i].has_lower() ? "lower" : "upper",
                     "a uniform base or a layer already restricts this flow's support; bounds "
                     "need layers and a base that take any real numbers");
    }
}

struct Type {
    const char* name;
    void (*read)(Options&, FlowRecipe&);
};

constexpr auto types = std::to_array<Type>({{"NICE", read_nice},
                                            {"RealNVP", read_nice},
                                            {"MAF", read_maf},
                                            {"NSF", read_nsf},
                                            {"NCSF", read_ncsf},
                                            {"SOSPF", read_sospf},
                                            {"BPF", read_bpf},
                                            {"NAF", read_naf},
                                            {"UNAF", read_unaf},
                                            {"GF", read_gf},
                                            {"CNF", read_cnf},
                                            {"GMM", read_gmm},
                                            {"Flow", read_flow}});

}  // namespace

bool FlowRecipe::is_unrestricted() const {
    return !base.bounded && std::ranges::none_of(layers, &LayerRecipe::restricted);
}

bool FlowRecipe::takes_angles() const {
    return base.bounded && !layers.empty() && std::ranges::all_of(layers, &LayerRecipe::circular);
}

bool FlowRecipe::may_subtract_context() const {
    return widths.context > 0 && widths.context <= most_slopes && is_unrestricted() &&
           std::ranges::none_of(layers, &LayerRecipe::masks_context);
}

Scalings FlowRecipe::unfitted_scalings() const {
    const bool angles = takes_angles();
    const bool gentle = std::ranges::any_of(layers, &LayerRecipe::polynomial);
    Scalings scalings{.context = {std::vector<Margin>(widths.context)}};
    for (const Bounds& own : bounds) scalings.x.columns.push_back({own, angles, gentle});
    return scalings;
}

FlowRecipe read_definition(const io::Json& definition,
                           const std::map<std::string, LayerFactory>& registered) {
    FlowRecipe flow;
    flow.definition = Options::read(definition, [&](Options& options) {
        const Type& type = choose_type(options, types);
        const int features = options.integer("features", std::nullopt, {1, limits::features});
        flow.widths = {features, options.integer("context", 0, {0, limits::context}), &registered};
        flow.base = normal_base(std::vector<double>(features, 0), std::vector<double>(features, 1));
        type.read(options, flow);
        read_bounds(options, flow);

        double count = flow.base.layer.parameter_count;
        for (const LayerRecipe& layer : flow.layers) count += layer.parameter_count;
        if (count > limits::parameters) {
            options.fail("", message("the flow would have about ", count,
                                     " parameters, and the limit is ", limits::parameters));
        }
    });
    return flow;
}

}  // namespace flowgpu::flows
