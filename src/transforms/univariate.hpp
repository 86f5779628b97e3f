#pragma once

#include <cmath>
#include <vector>

#include "flowgpu/shape.hpp"
#include "kernels/math/bijections.hpp"

namespace flowgpu::transforms {

/// A one-dimensional bijection, and the shapes of its parameters for one feature.
struct Univariate {
    kernels::Settings settings{};
    std::vector<Shape> shapes;

    /// The parameters of `Map` are scalars, unless `shapes` says otherwise.
    template <class Map>
    static Univariate of(kernels::Settings settings = {}, std::vector<Shape> shapes = {}) {
        settings.kind = kernels::Bijections::index_of<Map>();
        if (shapes.empty()) shapes.resize(Map::parameter_count(settings));
        return {settings, std::move(shapes)};
    }

    [[nodiscard]] int parameter_count() const {
        std::int64_t count = 0;
        for (const Shape& shape : shapes) count += shape.size();
        return static_cast<int>(count);
    }
};

inline constexpr int max_bins = 256;
inline constexpr double min_slope = 1e-9;
inline constexpr double min_bound = 1e-12;
inline constexpr double max_bound = 1e12;

inline double inverse_log(double slope) { return -1 / std::log(slope); }

inline Univariate monotonic_affine(double slope) {
    return Univariate::of<kernels::MonotonicAffine>({.inverse_log_slope = inverse_log(slope)});
}

inline Univariate spline(int bins, double bound, double slope) {
    return Univariate::of<kernels::Spline>({.size = bins, .bound = bound, .inverse_log_slope = inverse_log(slope)},
                                           {{bins}, {bins}, {bins - 1}});
}

}  // namespace flowgpu::transforms
