#include "src/flows/margin.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "kernels/math/bounds.hpp"
#include "kernels/message.hpp"

namespace flowgpu::flows {
namespace {

constexpr double turn = 2 * kernels::pi;

/// The value of a bijection, or of its inverse, on the host.
template <class Map>
double value_of(const std::vector<double>& parameters, double input, bool inverse) {
    const auto p = [&](int k) { return parameters[k]; };
    return (inverse ? Map::inverse({}, p, input) : Map::forward({}, p, input)).value;
}

double across_bounds(const Margin& margin, double input, bool inverse) {
    if (!margin.bounds.any()) return input;
    return margin.bounds.has_lower() && margin.bounds.has_upper()
               ? value_of<kernels::BothBounds>(margin.bound_parameters(), input, inverse)
               : value_of<kernels::OneBound>(margin.bound_parameters(), input, inverse);
}

std::vector<std::string> treatments(const Margin& margin, bool fitted) {
    std::vector<std::string> all;
    if (margin.step == 1 && margin.origin == 0) {
        all.emplace_back("whole numbers, dequantised");
    } else if (margin.step > 0) {
        all.push_back(message("steps of ", margin.step, ", dequantised"));
    }
    if (const Bounds bounds = margin.closed_bounds(); bounds.any())
        all.push_back(message("bounded to [", bounds.lower, ", ", bounds.upper, ']'));
    if (!fitted) return all;
    if (!margin.slopes.empty()) all.emplace_back("a linear function of the context subtracted");
    if (!margin.angle) {
        all.emplace_back(margin.width > 0 ? "skew or long tails evened out" : "shifted and scaled");
    } else if (!margin.bounds.any()) {
        const bool degrees = std::abs(margin.scale * turn - 360) < 1e-3;
        all.emplace_back(margin.scale == 1 ? "angles in radians"
                         : degrees         ? "angles in degrees"
                                           : "not angles, so placed on part of the circle");
    }
    return all;
}

}  // namespace

std::vector<std::string> describe(const Scalings& scalings, const Names& names) {
    constexpr std::size_t most_listed = 20;
    std::map<std::string, std::vector<std::string>> groups;
    for (const bool context : {false, true}) {
        const Scaling& scaling = context ? scalings.context : scalings.x;
        const std::vector<std::string>& own = context ? names.context : names.columns;
        for (std::size_t i = 0; i < scaling.columns.size(); ++i) {
            for (const std::string& treatment : treatments(scaling.columns[i], scaling.fitted))
                groups[treatment].push_back(
                    i < own.size() ? own[i] : message(context ? "context " : "column ", i + 1));
        }
    }
    std::vector<std::string> lines;
    for (const auto& [treatment, labels] : groups) {
        std::string& line = lines.emplace_back(treatment);
        for (std::size_t i = 0; i < std::min(labels.size(), most_listed); ++i)
            line += (i == 0 ? ": " : ", ") + labels[i];
        if (labels.size() > most_listed)
            line += message(" and ", labels.size() - most_listed, " more");
    }
    return lines;
}

Bounds Margin::closed_bounds() const {
    if (!angle || !bounds.any()) return bounds;
    return {bounds.has_lower() ? bounds.lower : bounds.upper - turn * unit,
            bounds.has_upper() ? bounds.upper : bounds.lower + turn * unit};
}

Bounds Margin::support() const {
    Bounds edges = closed_bounds();
    if (step > 0 && edges.has_lower()) edges.lower = least - step / 2;
    if (step > 0 && edges.has_upper()) edges.upper = most + step / 2;
    return edges;
}

std::vector<double> Margin::bound_parameters() const {
    const Bounds edges = support();
    const auto gap_of = [&](double length) { return gap > 0 ? gap : 0x1p-25 * length; };
    if (angle) return {edges.lower, edges.upper};
    if (!edges.has_upper()) return {edges.lower, unit, gap_of(unit)};
    if (!edges.has_lower()) return {edges.upper, -unit, gap_of(unit)};
    return {edges.lower, edges.upper, gap_of(edges.upper - edges.lower)};
}

double Margin::unbound(double x) const { return across_bounds(*this, x, false); }

double Margin::standardized(double v) const {
    return ((width > 0 ? std::asinh((v - center) / width) : v) - loc) / scale;
}

double Margin::restore(double u) const {
    const double scaled = loc + scale * u;
    if (angle && bounds.any())
        return std::lerp(support().lower, support().upper, scaled / turn + 0.5);
    return across_bounds(*this, width > 0 ? center + width * std::sinh(scaled) : scaled, true);
}

double Margin::single_resolution(double middle, double spread) const {
    double size = std::abs(middle);
    if (bounds.has_lower() && bounds.has_upper())
        size = std::max(size, std::min(middle - bounds.lower, bounds.upper - middle));
    if (spread < 1e-30 || size + spread > 1e35) return 0;
    return spread / (size * std::numeric_limits<float>::epsilon());
}

bool Scaling::has_bounds() const {
    return std::ranges::any_of(columns, &Bounds::any, &Margin::bounds);
}

bool Scaling::has_slopes() const {
    return std::ranges::any_of(columns,
                               [](const Margin& margin) { return !margin.slopes.empty(); });
}

std::string column_label(const std::vector<std::string>& names, std::size_t column) {
    return message("column ", column + 1, column < names.size() ? " (" + names[column] + ")" : "");
}

double rounded_to(DType dtype, double value) {
    return dtype == DType::float32 ? static_cast<float>(value) : value;
}

}  // namespace flowgpu::flows
