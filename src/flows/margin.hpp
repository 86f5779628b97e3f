#pragma once

#include <limits>
#include <string>
#include <vector>

#include "flowgpu/dtype.hpp"

namespace flowgpu::flows {

struct Bounds {
    double lower = -std::numeric_limits<double>::infinity();
    double upper = std::numeric_limits<double>::infinity();

    [[nodiscard]] bool has_lower() const { return lower > Bounds{}.lower; }
    [[nodiscard]] bool has_upper() const { return upper < Bounds{}.upper; }
    [[nodiscard]] bool any() const { return has_lower() || has_upper(); }
    bool operator==(const Bounds&) const = default;
};

/// How one column reaches a flow's layers. It is dequantised, its bounds are mapped away, and the
/// result v becomes (v - loc) / scale, or with a width, (asinh((v - center) / width) - loc) /
/// scale.
struct Margin {
    static constexpr double no_limit = std::numeric_limits<float>::max();

    // These three come from the definition.
    Bounds bounds;
    bool angle = false;  ///< the layers take it on a circle, of which its bounds are one turn
    /// The layers are polynomials, which explode on a point just past an edge that a tight curve
    /// has stretched.
    bool gentle = false;

    /// With a step, the column holds only origin + k step, and draws stay within [least, most].
    double step = 0, origin = 0, least = -no_limit, most = no_limit;
    /// The scale of the map of a single bound; for an angle, the size of a radian.
    double unit = 1;
    /// How far inside a point on a bound counts as lying, or 0 for a rounding of float32.
    double gap = 0;
    double center = 0, width = 0, loc = 0, scale = 1;
    /// If not empty, v is the feature less these times the context. It has no bounds or step then.
    std::vector<double> slopes;

    /// The bounds, with a whole turn for an angle that has only one.
    [[nodiscard]] Bounds closed_bounds() const;
    /// Those, moved out to the edges of the end cells of a discrete column.
    [[nodiscard]] Bounds support() const;
    /// The parameters of the bijection in kernels/math that removes the bounds.
    [[nodiscard]] std::vector<double> bound_parameters() const;

    /// v, for an x inside the bounds. Not for angles.
    [[nodiscard]] double unbound(double x) const;
    /// What the layers see of v.
    [[nodiscard]] double standardized(double v) const;
    /// The x that the layers see as u, before any rounding, and less the context's part.
    [[nodiscard]] double restore(double u) const;

    /// How many float32 numbers lie within `spread` of the value `middle`, or of its distance to a
    /// bound. It is 0 if float32 would overflow or underflow.
    [[nodiscard]] double single_resolution(double middle, double spread) const;
    bool operator==(const Margin&) const = default;
};

/// Only a context of up to this width is subtracted from features.
inline constexpr int most_slopes = 64;

/// With a resolution below this, float32 is refused.
inline constexpr double least_resolution = 32;

/// The margins of all features, or of the whole context.
struct Scaling {
    std::vector<Margin> columns;
    bool fitted = false;  ///< otherwise only the bounds apply

    [[nodiscard]] bool has_bounds() const;
    [[nodiscard]] bool has_slopes() const;
    [[nodiscard]] bool is_identity() const { return !fitted && !has_bounds(); }
    bool operator==(const Scaling&) const = default;
};

struct Scalings {
    Scaling x, context;

    bool operator==(const Scalings&) const = default;
};

struct Names {
    std::vector<std::string> columns, context;
};

/// What is done to which column, a line for each kind of treatment.
std::vector<std::string> describe(const Scalings& scalings, const Names& names);

/// "column 2 (energy)", from a position that counts from 0.
std::string column_label(const std::vector<std::string>& names, std::size_t column);

/// The nearest number of that precision.
double rounded_to(DType dtype, double value);

}  // namespace flowgpu::flows
