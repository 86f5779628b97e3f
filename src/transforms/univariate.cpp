#include "src/transforms/univariate.hpp"

#include <cmath>
#include <utility>

namespace flowgpu::transforms {
namespace {

double inverse_log(double slope) { return -1 / std::log(slope); }

}  // namespace

int Univariate::parameter_count() const {
    std::int64_t count = 0;
    for (const Shape& shape : shapes) count += shape.size();
    return static_cast<int>(count);
}

Univariate monotonic_affine(double slope) {
    return Univariate::of<kernels::MonotonicAffine>({.inverse_log_slope = inverse_log(slope)});
}

Univariate spline(int bins, double bound, double slope, bool end_slopes) {
    return Univariate::of<kernels::Spline>(
        {.size = bins, .flag = end_slopes, .bound = bound, .inverse_log_slope = inverse_log(slope)},
        {{bins}, {bins}, {end_slopes ? bins + 1 : bins - 1}});
}

Univariate circular_spline(int bins, double slope) {
    Univariate circular = spline(bins, kernels::pi, slope);
    circular.settings.count = 1;
    return circular;
}

Univariate sum_of_squares(int polynomials, int degree, double slope) {
    std::vector<double> constants = gauss_legendre(degree + 1);
    constants.insert(constants.end(), {slope, 1.0 / polynomials});
    return Univariate::of<kernels::SumOfSquares>({.size = degree + 1,
                                                  .count = polynomials,
                                                  .bound = 10,
                                                  .inverse_log_slope = inverse_log(slope)},
                                                 {{polynomials, degree + 1}, {}}, constants);
}

Univariate bernstein(int degree, double bound, bool bounded) {
    const kernels::Settings settings{.size = degree + 1, .bound = bound};
    const int m = bounded ? kernels::BoundedBernstein::degree(settings)
                          : kernels::Bernstein::degree(settings);
    std::vector<double> binomials{1};
    for (int j = 0; j < m; ++j) binomials.push_back(binomials.back() * (m - j) / (j + 1));
    return (bounded ? Univariate::of<kernels::BoundedBernstein>
                    : Univariate::of<kernels::Bernstein>)(settings, {{degree + 1}}, binomials);
}

Univariate gaussianization(int components) {
    return Univariate::of<kernels::Gaussianization>({.size = components},
                                                    {{components}, {components}});
}

/// Newton's method on the Legendre polynomial, from Tricomi's estimate of each root.
std::vector<double> gauss_legendre(int count) {
    std::vector<double> rule;
    for (int i = 0; i < count; ++i) {
        double x = -std::cos(kernels::pi * (i + 0.75) / (count + 0.5));
        double slope = 1;
        for (int round = 0; round < 8; ++round) {
            double value = 1;
            double before = 0;
            for (int k = 1; k <= count; ++k)
                before = std::exchange(value, ((2 * k - 1) * x * value - (k - 1) * before) / k);
            slope = count * (x * value - before) / (x * x - 1);
            x -= value / slope;
        }
        rule.insert(rule.end(), {(1 + x) / 2, 1 / ((1 - x * x) * slope * slope)});
    }
    return rule;
}

}  // namespace flowgpu::transforms
