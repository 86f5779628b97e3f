// The univariate types of a definition.

#include <array>

#include "kernels/message.hpp"
#include "src/flows/recipe.hpp"
#include "src/io/limits.hpp"
#include "src/transforms/neural.hpp"

namespace flowgpu::flows {
namespace {

using transforms::Univariate;

double read_slope(Options& options) {
    return options.number("slope", 1e-3, {transforms::min_slope, 0.999});
}

UnivariateRecipe read_additive(Options& /*options*/) {
    return {"additive", Univariate::of<kernels::Additive>()};
}

UnivariateRecipe read_affine(Options& options) {
    // At the identity, affine layers sit on a saddle: they get no gradient from a column's shape.
    return {.summary = "affine",
            .univariate = transforms::monotonic_affine(read_slope(options)),
            .start_spread = 0.3};
}

double read_bound(Options& options) {
    return options.number("bound", 5, {transforms::min_bound, transforms::max_bound});
}
int read_bins(Options& options) { return options.integer("bins", 8, {1, transforms::max_bins}); }

UnivariateRecipe read_spline(Options& options) {
    const int bins = read_bins(options);
    return {message("rqs of ", bins, " bins"),
            transforms::spline(bins, read_bound(options), read_slope(options),
                               options.flag("end_slopes", false))};
}

UnivariateRecipe read_circular_spline(Options& options) {
    const int bins = read_bins(options);
    return {message("circular_rqs of ", bins, " bins"),
            transforms::circular_spline(bins, read_slope(options)), true};
}

UnivariateRecipe read_signed_power(Options& /*options*/) {
    return {"signed_power", Univariate::of<kernels::SignedPower>()};
}

UnivariateRecipe read_sos(Options& options) {
    const int degree = options.integer("degree", 4, {0, transforms::max_sos_degree});
    return {.summary = message("sos of degree ", degree),
            .univariate = transforms::sum_of_squares(
                options.integer("polynomials", 3, {1, transforms::max_polynomials}), degree,
                read_slope(options)),
            .start_spread = 0.01,
            .polynomial = true};
}

template <bool Bounded>
UnivariateRecipe read_bernstein(Options& options) {
    const int degree = options.integer("degree", 16, {1, transforms::max_bernstein_degree});
    return {message(Bounded ? "bounded_" : "", "bernstein of degree ", degree),
            transforms::bernstein(degree, read_bound(options), Bounded)};
}

UnivariateRecipe read_gaussianization(Options& options) {
    const int components = options.integer("components", 8, {1, transforms::max_components});
    return {.summary = message("gaussianization of ", components, " components"),
            .univariate = transforms::gaussianization(components),
            .start_spread = 0.3,
            .has_components = true};
}

int read_signal(Options& options) { return options.integer("signal", 16, {1, limits::width}); }

UnivariateRecipe read_inner_network(Options& options, bool integrated, int signal) {
    nn::NetworkOptions network{.activation = nn::Activation::elu};
    if (integrated) {
        network = read_network(options, false, "elu");
        if (network.residual || !network.bias)
            options.fail("", "an integrand has biases, and no residual blocks");
    } else {
        network.hidden_features = options.integers("hidden_features", network.hidden_features,
                                                   {1, limits::width}, {0, limits::hidden_layers});
    }
    if (network.hidden_features.empty())
        options.fail("hidden_features", "needs at least one layer");
    return {.summary = integrated ? "umnn" : "mnn",
            .univariate = {.shapes = integrated ? std::vector<Shape>{{signal}, {}}
                                                : std::vector<Shape>{{signal}}},
            .build_network =
                [=](const Site& site) {
                    return std::make_shared<transforms::NeuralBijection>(site, integrated, signal,
                                                                         network);
                },
            .parameters_per_feature = network.parameter_count(signal + 1, 1),
            .start_spread = 1};
}

template <bool Integrated>
UnivariateRecipe read_network_bijection(Options& options) {
    return read_inner_network(options, Integrated, read_signal(options));
}

struct Type {
    const char* name;
    UnivariateRecipe (*read)(Options&);
};

constexpr auto types = std::to_array<Type>({{"additive", read_additive},
                                            {"affine", read_affine},
                                            {"rqs", read_spline},
                                            {"circular_rqs", read_circular_spline},
                                            {"signed_power", read_signed_power},
                                            {"sos", read_sos},
                                            {"bernstein", read_bernstein<false>},
                                            {"bounded_bernstein", read_bernstein<true>},
                                            {"gaussianization", read_gaussianization},
                                            {"mnn", read_network_bijection<false>},
                                            {"umnn", read_network_bijection<true>}});

}  // namespace

UnivariateRecipe read_univariate(const std::string& type, Options& options) {
    return std::ranges::find(types, type, &Type::name)->read(options);
}

UnivariateRecipe read_neural(Options& options, bool integrated) {
    const int signal = read_signal(options);
    UnivariateRecipe recipe;
    options.object("network", "{}",
                   [&](Options& inner) { recipe = read_inner_network(inner, integrated, signal); });
    return recipe;
}

UnivariateRecipe read_univariate(Options& options) {
    UnivariateRecipe recipe;
    options.object("univariate", R"({"type": "affine"})",
                   [&](Options& inner) { recipe = choose_type(inner, types).read(inner); });
    return recipe;
}

}  // namespace flowgpu::flows
