#pragma once

#include <memory>
#include <vector>

#include "flowgpu/shape.hpp"
#include "kernels/math/bijections.hpp"

namespace flowgpu::transforms {

class NeuralBijection;

/// A one-dimensional bijection, and the shapes of its parameters for one feature.
struct Univariate {
    kernels::Settings settings{};
    std::vector<Shape> shapes;
    std::vector<double> constants;
    /// Set for a bijection that is a network, in place of the settings.
    std::shared_ptr<const NeuralBijection> neural;

    /// The parameters of `Map` are scalars, unless `shapes` says otherwise.
    template <class Map>
    static Univariate of(kernels::Settings settings = {}, std::vector<Shape> shapes = {},
                         std::vector<double> constants = {}) {
        settings.kind = kernels::Bijections::index_of<Map>();
        if (shapes.empty()) shapes.resize(Map::parameter_count(settings));
        return {settings, std::move(shapes), std::move(constants)};
    }

    [[nodiscard]] int parameter_count() const;
};

inline constexpr int max_bins = 256;
inline constexpr int max_components = 256;
inline constexpr int max_polynomials = 64;
inline constexpr int max_sos_degree = 16;
inline constexpr int max_bernstein_degree = 100;  // its binomial coefficients still fit float32
inline constexpr double min_slope = 1e-9;
inline constexpr double min_bound = 1e-12;
inline constexpr double max_bound = 1e12;

Univariate monotonic_affine(double slope);
Univariate spline(int bins, double bound, double slope, bool end_slopes = false);
Univariate circular_spline(int bins, double slope);
Univariate sum_of_squares(int polynomials, int degree, double slope);
Univariate bernstein(int degree, double bound, bool bounded);
Univariate gaussianization(int components);

/// A map without parameters. The bound is that of its range, where it has one.
template <class Map>
Univariate fixed_map(double bound = 1) {
    return Univariate::of<Map>({.bound = bound});
}

/// The Gauss-Legendre rule on (0, 1): a node and its weight, `count` times.
std::vector<double> gauss_legendre(int count);

}  // namespace flowgpu::transforms
