#include "src/cli/axes.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/message.hpp"

namespace flowgpu::cli {
namespace {

/// At most `most` round numbers, clear of the interval's ends.
std::vector<double> ticks(Interval interval, int most) {
    const double least_step = (interval.high - interval.low) / most;
    const double unit = std::pow(10, std::floor(std::log10(least_step)));
    double step = 10 * unit;
    for (const double multiple : {5, 2, 1})
        step = multiple * unit >= least_step ? multiple * unit : step;
    std::vector<double> values;
    for (int i = 0; i < most; ++i) {
        const double value = (std::ceil(interval.at(0.04) / step) + i) * step;
        if (value <= interval.at(0.96)) values.push_back(value);
    }
    return values;
}

}  // namespace

Interval Interval::around(std::vector<double> values, double tail) {
    std::erase_if(values, [](double value) { return !std::isfinite(value); });
    if (values.empty()) return {-1, 1};
    std::ranges::sort(values);
    const auto skipped = static_cast<std::size_t>(tail * static_cast<double>(values.size()));
    const double low = values[skipped];
    const double high = values[values.size() - 1 - skipped];
    const double margin = high > low ? 0.06 * (high - low) : std::max(1.0, std::abs(low));
    return {low - margin, high + margin};
}

Point Axes::place(Point point) const {
    return {corner_.x + size_.x * std::clamp(x_.fraction(point.x), 0.0, 1.0),
            corner_.y + size_.y * (1 - std::clamp(y_.fraction(point.y), 0.0, 1.0))};
}

void Axes::frame(const std::string& x_label, const std::string& y_label) const {
    using Anchor = Canvas::Anchor;
    curve({{x_.low, y_.low},
           {x_.high, y_.low},
           {x_.high, y_.high},
           {x_.low, y_.high},
           {x_.low, y_.low}},
          ink, 1);
    if (!x_label.empty()) {
        for (const double tick : ticks(x_, static_cast<int>(size_.x / 40))) {
            const Point at = place({tick, y_.low});
            canvas_->line({at, {at.x, at.y + 4}}, ink, 1);
            canvas_->text({at.x, at.y + 15}, message(tick + 0.0), ink, Anchor::middle, false);
        }
        canvas_->text({corner_.x + size_.x / 2, corner_.y + size_.y + 38}, x_label, ink,
                      Anchor::middle, false);
    }
    if (!y_label.empty()) {
        for (const double tick : ticks(y_, static_cast<int>(size_.y / 35))) {
            const Point at = place({x_.low, tick});
            canvas_->line({at, {at.x - 4, at.y}}, ink, 1);
            canvas_->text({at.x - 7, at.y}, message(tick + 0.0), ink, Anchor::end, false);
        }
        canvas_->text({corner_.x - 62, corner_.y + size_.y / 2}, y_label, ink, Anchor::middle,
                      true);
    }
}

void Axes::curve(const std::vector<Point>& points, Colour colour, double thickness) const {
    std::vector<Point> placed;
    for (const Point point : points) {
        if (std::isfinite(point.x) && std::isfinite(point.y)) placed.push_back(place(point));
    }
    canvas_->line(placed, colour, thickness);
}

void Axes::dashes(Point from, Point to, Colour colour) const {
    constexpr int pieces = 61;
    const auto along = [&](int i) {
        return Point{std::lerp(from.x, to.x, 1.0 * i / pieces),
                     std::lerp(from.y, to.y, 1.0 * i / pieces)};
    };
    const auto inside = [&](Point p) {
        return p.x >= x_.low && p.x <= x_.high && p.y >= y_.low && p.y <= y_.high;
    };
    for (int i = 0; i < pieces; i += 2) {
        if (inside(along(i))) curve({along(i), along(i + 1)}, colour, 1);
    }
}

void Axes::box(Point corner, Point opposite, Colour colour, double opacity) const {
    canvas_->box(place(corner), place(opposite), colour, opacity);
}

}  // namespace flowgpu::cli
