#pragma once

#include "src/cli/canvas.hpp"

namespace flowgpu::cli {

/// The range of an axis.
struct Interval {
    double low, high;
    /// With a width, the axis is even in asinh((value - center) / width), which draws long tails
    /// in.
    double center = 0, width = 0;

    /// An even axis that holds the finite values, with a margin.
    static Interval around(std::vector<double> values);
    /// Holds all data, and all draws but the outermost. It is bent if they have long tails.
    static Interval with_tails(std::vector<double> data, std::vector<double> draws);
    [[nodiscard]] double fraction(double value) const;
    [[nodiscard]] double at(double fraction) const;
};

/// How many pixels the ticks and the label of a vertical axis need beside the frame.
double room_beside(const Canvas& canvas, Interval y, double height);

/// A framed part of a canvas, with coordinates of its own.
class Axes {
public:
    Axes(Canvas& canvas, Point corner, Point size, Interval x, Interval y)
        : canvas_(&canvas), corner_(corner), size_(size), x_(x), y_(y) {}

    /// An axis with an empty label gets no ticks. Text stays within the frame's own width or
    /// height, so that it cannot run into that of another.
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
