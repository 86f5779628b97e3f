// The univariate types of a definition.

#include <array>

#include "kernels/message.hpp"
#include "src/flows/recipe.hpp"

namespace flowgpu::flows {
namespace {

using transforms::Univariate;

double read_slope(Options& options) { return options.number("slope", 1e-3, {transforms::min_slope, 0.999}); }

UnivariateRecipe read_additive(Options& /*options*/) { return {"additive", Univariate::of<kernels::Additive>()}; }

UnivariateRecipe read_affine(Options& options) { return {"affine", transforms::monotonic_affine(read_slope(options))}; }

UnivariateRecipe read_spline(Options& options) {
    const int bins = options.integer("bins", 8, {1, transforms::max_bins});
    const double bound = options.number("bound", 5, {transforms::min_bound, transforms::max_bound});
    return {message("rqs of ", bins, " bins"), transforms::spline(bins, bound, read_slope(options))};
}

struct Type {
    const char* name;
    UnivariateRecipe (*read)(Options&);
};

constexpr auto types = std::to_array<Type>({{"additive", read_additive}, {"affine", read_affine}, {"rqs", read_spline}});

}  // namespace

UnivariateRecipe read_univariate(const std::string& type, Options& options) {
    return std::ranges::find(types, type, &Type::name)->read(options);
}

UnivariateRecipe read_univariate(Options& options) {
    UnivariateRecipe recipe;
    options.object("univariate", R"({"type": "affine"})", [&](Options& inner) { recipe = choose_type(inner, types).read(inner); });
    return recipe;
}

}  // namespace flowgpu::flows
