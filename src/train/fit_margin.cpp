#include "src/train/fit_margin.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "src/train/johnson.hpp"

namespace flowgpu::train {
namespace {

using flows::Bounds;
using flows::Margin;

/// How far from a step's multiple a value may lie, in steps.
constexpr double slack = 1e-3;

bool is_whole(const Column& column, DType precision) {
    // From here on, every floating-point number is whole.
    const double limit = precision == DType::float32 ? 0x1p23 : 0x1p52;
    return std::abs(column.median()) < limit &&
           std::ranges::all_of(
               column.points(), [](Point point) { return point.value == std::floor(point.value); });
}

/// The spacing of a few evenly spaced values, or 0.
double spacing(const std::vector<double>& values) {
    const double range = values.back() - values.front();
    double least = range;
    for (std::size_t i = 1; i < values.size(); ++i)
        least = std::min(least, values[i] - values[i - 1]);
    const double step = range / std::round(range / least);
    const bool even = std::ranges::all_of(values, [&](double value) {
        return std::abs(std::remainder(value - values.front(), step)) < slack * step;
    });
    return even && range < 256 * step ? step : 0;
}

/// Draws stop at a bound, at an end value that is common, and where the kind of column says so.
void limit_draws(Margin& margin, const Column& column) {
    const auto is_common = [&](double value) {
        return !margin.angle && std::ranges::count(column.points(), value, &Point::value) >= 5;
    };
    const bool counts =
        !margin.angle && margin.step == 1 && margin.origin == 0 && column.least() >= 0;
    if (counts) margin.least = 0;
    if (is_common(column.least())) margin.least = column.least();
    if (is_common(column.most()) || (counts && column.most() == 1)) margin.most = column.most();

    const Bounds bounds = margin.closed_bounds();
    const auto steps_to = [&](double value) { return (value - margin.origin) / margin.step; };
    if (bounds.has_lower())
        margin.least = std::max(
            bounds.lower, margin.origin + margin.step * std::ceil(steps_to(bounds.lower) - slack));
    if (bounds.has_upper())
        margin.most = std::min(
            bounds.upper, margin.origin + margin.step * std::floor(steps_to(bounds.upper) + slack));
    // Both ends of a turn are one point, which needs only one cell.
    if (!margin.angle || margin.least != bounds.lower || margin.most != bounds.upper) return;
    if (column.most() < margin.most) {
        margin.most -= margin.step;
    } else if (column.least() > margin.least) {
        margin.least += margin.step;
    }
}

/// Sets the unit of a single bound, and the gap of points that lie on a bound.
void fit_bounds(Margin& margin, const Column& column) {
    const Bounds edges = margin.support();
    std::vector<Point> inside;
    for (const Point& point : column.points()) {
        const double distance = std::min(point.value - edges.lower, edges.upper - point.value);
        if (distance > 0) inside.push_back({distance, point.weight});
    }
    if (inside.empty()) return;
    const bool touches = inside.size() < column.points().size();
    const Column distances(std::move(inside));
    if (edges.has_lower() != edges.has_upper()) margin.unit = distances.median();
    margin.gap = touches ? distances.least() / 2 : 0;
}

}  // namespace

void find_steps(Margin& margin, const Column& column, DType precision) {
    margin.step = margin.origin = 0;
    margin.least = -Margin::no_limit;
    margin.most = Margin::no_limit;
    const std::vector<double> values = column.distinct_values();
    if (values.size() < 2 || std::max(-column.least(), column.most()) > 1e30) return;
    if (is_whole(column, precision)) {
        margin.step = 1;
    } else if (values.size() <= 64 && column.points().size() >= 10 * values.size()) {
        margin.step = spacing(values);
        margin.origin = margin.step > 0 ? values.front() : 0;
    }
    if (margin.step > 0) limit_draws(margin, column);
}

Column unbounded(const Margin& margin, const Column& column) {
    if (margin.step == 0 && !margin.bounds.any()) return column;
    const Bounds edges = margin.support();
    double phase = 0;  // the golden ratio's multiples spread each value evenly over its cell
    return column.mapped([&](double value) {
        phase = std::fmod(phase + std::numbers::phi, 1);
        return margin.unbound(
            std::clamp(value + margin.step * (phase - 0.5), edges.lower, edges.upper));
    });
}

void fit_margin(Margin& margin, const Column& column, std::int64_t rows) {
    if (margin.bounds.any()) fit_bounds(margin, column);
    fit_johnson(margin, unbounded(margin, column), rows);
}

bool fit_angle(Margin& margin, const Column& column, DType precision, bool may_be_discrete) {
    constexpr double pi = std::numbers::pi;
    const Bounds& bounds = margin.bounds;
    const double start = bounds.has_lower() ? bounds.lower : bounds.has_upper() ? bounds.upper : 0;
    const double reach = std::max(start - column.least(), column.most() - start);
    const bool turn_is_given = bounds.has_lower() && bounds.has_upper();
    if (!turn_is_given && reach > 360) {
        if (may_be_discrete) find_steps(margin, column, precision);
        const double range = column.most() - column.least();
        margin.loc = column.least() + range / 2;
        margin.scale = 1.5 * range / (2 * pi);
        return !bounds.any() && range > 0 && range < 100 * column.spread();
    }
    // Radians may overshoot a turn a little, through noise that was never wrapped.
    const double radian = turn_is_given || reach <= (bounds.any() ? 2.001 : 3) * pi ? 1 : 180 / pi;
    margin.unit = bounds.any() ? radian : 1;
    if (may_be_discrete) find_steps(margin, column, precision);
    if (bounds.any()) return true;
    // Draws land on the turn that the data is on: from 0, or around 0.
    const bool from_zero = column.least() >= 0 && column.most() > (pi + 1e-3) * radian;
    margin.loc = (from_zero ? pi * radian : 0) - margin.step / 2;
    margin.scale = radian;
    return true;
}

}  // namespace flowgpu::train
