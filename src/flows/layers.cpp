// The layer types of a definition.

#include <array>

#include "kernels/message.hpp"
#include "src/flows/continuous.hpp"
#include "src/transforms/linear.hpp"

namespace flowgpu::flows {
namespace {

Options::Range exactly(int count) {
    return {static_cast<double>(count), static_cast<double>(count)};
}

Arrangement always(std::vector<int> values) {
    return [values = std::move(values)](nn::Parameters&) { return values; };
}

LayerRecipe read_elementwise(Options& options, Widths widths) {
    return elementwise_recipe(widths, {read_univariate(options), read_network(options, false)});
}

LayerRecipe read_coupling(Options& options, Widths widths) {
    std::vector<int> odd = transforms::first_integers(widths.features);
    for (int& feature : odd) feature %= 2;
    const std::vector<int> mask = options.integers("mask", odd, {0, 1}, exactly(widths.features));
    if (widths.features > 1 && std::ranges::count(mask, mask[0]) == widths.features) {
        options.fail("mask", "must hold both zeros and ones");
    }
    return coupling_recipe(
        widths,
        {read_univariate(options), read_network(options, false), options.flag("periodic", false)},
        always(mask));
}

LayerRecipe read_autoregressive(Options& options, Widths widths) {
    const std::vector<int> order = options.integers(
        "order", transforms::first_integers(widths.features), {0, 1e9}, exactly(widths.features));
    const ConditioningRecipe conditioning{read_univariate(options),
                                          read_network(options, widths.features > 1),
                                          options.flag("periodic", false)};
    return autoregressive_recipe(widths, conditioning, always(order),
                                 read_dependence(options, widths));
}

LayerRecipe read_lu(Options& /*options*/, Widths widths) {
    return {"lu", 1.0 * widths.features * widths.features, transforms::make_lu};
}

LayerRecipe read_rotation(Options& /*options*/, Widths widths) { return rotation_recipe(widths); }

LayerRecipe read_permutation(Options& options, Widths widths) {
    const std::vector<int> order = options.integers(
        "order", std::nullopt, {0, widths.features - 1.0}, exactly(widths.features));
    if (!transforms::is_permutation(order))
        options.fail("order", message("must hold each of 0 to ", widths.features - 1, " once"));
    return {"permutation", 0, [=](const Site& site) { return make_permutation(site, order); }};
}

LayerRecipe read_inverse(Options& options, Widths widths) {
    LayerRecipe inner;
    options.object("of", nullptr, [&](Options& of) { inner = read_layer(of, widths); });
    // Zuko nests the tensors of an inverse, and undoes that for the inverse of an inverse.
    const auto nest = [](Site site) {
        const std::string nested = ".transform";
        site.name = site.name.ends_with(nested)
                        ? site.name.substr(0, site.name.size() - nested.size())
                        : site.name + nested;
        return site;
    };
    LayerRecipe recipe{.summary = "inverse of " + inner.summary,
                       .parameter_count = inner.parameter_count,
                       .restricted = inner.restricted_inverse,
                       .restricted_inverse = inner.restricted,
                       .has_components = inner.has_components,
                       .masks_context = inner.masks_context};
    if (inner.build) {
        recipe.build = [=](const Site& site) { return make_inverse(inner.build(nest(site))); };
    } else {
        recipe.build_segment = [=](const Site& site, const SegmentSetting& setting) {
            return make_inverse(inner.build_segment(nest(site), setting));
        };
    }
    return recipe;
}

LayerRecipe read_affine(Options& options, Widths widths) {
    const std::vector<double> loc = options.numbers("loc", 0, widths.features);
    const std::vector<double> scale = options.numbers("scale", 1, widths.features);
    if (std::ranges::any_of(scale, [](double value) { return static_cast<float>(value) == 0; }))
        options.fail("scale", "must not be 0");
    return {"affine", 0, [=](const Site& site) {
                return make_stored(transforms::Univariate::of<kernels::Affine>(), site.features,
                                   {site.parameters->fixed(loc), site.parameters->fixed(scale)});
            }};
}

template <class Map>
LayerRecipe fixed_recipe(const char* name, bool restricted, double bound = 1) {
    return {.summary = name,
            .build =
                [=](const Site& site) {
                    return make_stored(transforms::fixed_map<Map>(bound), site.features, {});
                },
            .restricted = restricted,
            .restricted_inverse = true};
}

double read_bound(Options& options) {
    return options.number("bound", 1, {transforms::min_bound, transforms::max_bound});
}

LayerRecipe read_identity(Options& /*options*/, Widths /*widths*/) {
    return {"identity", 0, [](const Site&) { return transforms::make_composition({}); }};
}

struct Type {
    const char* name;
    LayerRecipe (*read)(Options&, Widths);
};

constexpr auto types = std::to_array<Type>(
    {{"elementwise", read_elementwise},
     {"coupling", read_coupling},
     {"autoregressive", read_autoregressive},
     {"continuous", read_continuous},
     {"lu", read_lu},
     {"rotation", read_rotation},
     {"permutation", read_permutation},
     {"inverse", read_inverse},
     {"identity", read_identity},
     {"affine", read_affine},
     {"softclip", [](Options& options, Widths) { return softclip_recipe(read_bound(options)); }},
     {"circular_shift",
      [](Options& options, Widths) {
          return fixed_recipe<kernels::CircularShift>("circular_shift", true, read_bound(options));
      }},
     {"sin", [](Options&, Widths) { return fixed_recipe<kernels::Sin>("sin", true); }},
     {"cos", [](Options&, Widths) { return fixed_recipe<kernels::Cos>("cos", true); }},
     {"tanh", [](Options&, Widths) { return fixed_recipe<kernels::Tanh>("tanh", false); }},
     {"exp", [](Options&, Widths) { return fixed_recipe<kernels::Exp>("exp", false); }},
     {"sigmoid", [](Options&, Widths) { return fixed_recipe<kernels::Sigmoid>("sigmoid", false); }},
     {"softplus",
      [](Options&, Widths) { return fixed_recipe<kernels::Softplus>("softplus", false); }}});

}  // namespace

LayerRecipe rotation_recipe(Widths widths) {
    return {"rotation", 1.0 * widths.features * widths.features, transforms::make_rotation};
}

LayerRecipe softclip_recipe(double bound) {
    return fixed_recipe<kernels::Softclip>("softclip", false, bound);
}

/// The caller's types come first, so that a type that we add later cannot take over one of theirs.
LayerRecipe read_layer(Options& options, Widths widths) {
    std::vector<std::string> names;
    for (const auto& [name, factory] : *widths.types) names.push_back(name);
    for (const Type& type : types) names.emplace_back(type.name);
    const std::size_t chosen = options.choice("type", nullptr, names);
    if (chosen < widths.types->size())
        return read_registered(options, widths, names[chosen], widths.types->at(names[chosen]));
    return types[chosen - widths.types->size()].read(options, widths);
}

}  // namespace flowgpu::flows
