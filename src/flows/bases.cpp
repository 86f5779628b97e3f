// The base distributions of a definition.

#include <array>

#include "flowgpu/error.hpp"
#include "kernels/message.hpp"
#include "src/distributions/mixture.hpp"
#include "src/flows/recipe.hpp"
#include "src/io/limits.hpp"

namespace flowgpu::flows {
namespace {

/// A base with two constants for each feature, of which `valid(first, second)` must hold.
template <class Map>
LayerRecipe two_constants(const char* type, std::array<const char*, 2> names,
                          const std::array<std::vector<double>, 2>& values,
                          bool (*valid)(double, double), const char* rule) {
    return {type, 0, [=](const Site& site) {
                std::vector<nn::Block> blocks;
                for (int i = 0; i < 2; ++i) {
                    const std::string name = message(site.name, '.', names[i]);
                    site.parameters->allow_alias(name, message(site.name, "._", i));
                    blocks.push_back(site.parameters->constant(
                        name, {site.features}, [&](std::int64_t k) { return values[i][k]; }));
                }
                for (int k = 0; k < site.features; ++k) {
                    if (valid(site.parameters->value(blocks[0][k]),
                              site.parameters->value(blocks[1][k])))
                        continue;
                    throw DefinitionError(
                        message("/base: ", rule, ", but for feature ", k, " it is not"));
                }
                return make_stored(transforms::Univariate::of<Map>(), site.features, blocks);
            }};
}

BaseRecipe read_normal(Options& options, Widths widths) {
    return normal_base(options.numbers("loc", 0, widths.features),
                       options.numbers("scale", 1, widths.features));
}

BaseRecipe read_uniform(Options& options, Widths widths) {
    return uniform_base(options.numbers("lower", 0, widths.features),
                        options.numbers("upper", 1, widths.features));
}

struct Type {
    const char* name;
    BaseRecipe (*read)(Options&, Widths);
};

constexpr auto types = std::to_array<Type>({{"normal", read_normal},
                                            {"uniform", read_uniform},
                                            {"GMM", [](Options& options, Widths widths) {
                                                 return read_mixture(options, widths, false);
                                             }}});

}  // namespace

BaseRecipe normal_base(std::vector<double> loc, std::vector<double> scale) {
    return {
        two_constants<kernels::NormalBase>(
            "normal", {"loc", "scale"}, {std::move(loc), std::move(scale)},
            [](double, double deviation) { return deviation > 1e-37; }, "scale must be positive"),
        false};
}

BaseRecipe uniform_base(std::vector<double> lower, std::vector<double> upper) {
    return {two_constants<kernels::UniformBase>(
                "uniform", {"lower", "upper"}, {std::move(lower), std::move(upper)},
                [](double low, double high) { return high - low > 1e-37; },
                "upper must be above lower"),
            true};
}

BaseRecipe read_mixture(Options& options, Widths widths, bool whole) {
    kernels::Mixture mixture{.features = widths.features,
                             .components = options.integer("components", 2, {1, limits::width})};
    const std::size_t covariance =
        options.choice("covariance_type", "full", {"full", "diagonal", "spherical"});
    mixture.full = covariance == 0;
    mixture.spherical = covariance == 2;
    mixture.tied = options.flag("tied", false);
    mixture.epsilon = options.number("epsilon", 1e-6, {0, 1e6});
    const nn::NetworkOptions network = read_network(options, false);
    double count = 0;
    for (const Shape& shape : distributions::mixture_shapes(mixture))
        count += static_cast<double>(shape.size());
    return {
        .layer = {.summary = message("mixture of ", mixture.components, " Gaussians"),
                  .parameter_count =
                      widths.context > 0 ? network.parameter_count(widths.context, count) : count,
                  .build =
                      [=](const Site& site) {
                          return distributions::make_mixture(site, whole ? "" : site.name + '.',
                                                             mixture, network);
                      },
                  .has_components = mixture.components > 1},
        .extra_noise = 1};
}

BaseRecipe read_base(Options& options, Widths widths) {
    BaseRecipe recipe;
    options.object("base", R"({"type": "normal"})",
                   [&](Options& base) { recipe = choose_type(base, types).read(base, widths); });
    return recipe;
}

}  // namespace flowgpu::flows
