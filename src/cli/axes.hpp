#pragma once

#include "src/cli/canvas.hpp"

namespace flowgpu::cli {

struct Interval {
    double low, high;

    /// Holds the finite values but for a share `tail` at each end, with a margin.
    static Interval around(std::vector<double> values, double tail);
    [[nodiscard]] double fraction(double value) const { return (value - low) / (high - low); }
    [[nodiscard]] double at(double fraction) const { return low + fraction * (high - low); }
};

/// A framed part of a canvas, with coordinates of its own.
class Axes {
public:
    Axes(Canvas& canvas, Point corner, Point size, Interval x, Interval y)
        : canvas_(&canvas), corner_(corner), size_(size), x_(x), y_(y) {}

    /// An axis with an empty label gets no ticks.
    void frame(const std::string& x_label, const std::string& y_label) const;
    /// Points that are not finite are left out, and others are kept inside the frame.
    void curve(const std::vector<Point>& points, Colour colour, double thickness) const;
    void dashes(Point from, Point to, Colour colour) const;
    void box(Point corner, Point opposite, Colour colour, double opacity) const;

private:
    [[nodiscard]] Point place(Point point) const;

    Canvas* canvas_;
    Point corner_, size_;
    Interval x_, y_;
};

inline constexpr Colour ink = 0x222222;

}  // namespace flowgpu::cli
