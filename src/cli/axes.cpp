#include "src/cli/axes.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>

#include "kernels/message.hpp"

namespace flowgpu::cli {
namespace {

constexpr double line_height = 16;
/// How far text may reach past a frame: under half the gap to the next.
constexpr double overhang = 3;

struct Tick {
    double value;
    std::string text;

    /// The multiple `count` of `step`, with as many digits as tell it from the next.
    Tick(double count, double step) : value(count * step + 0.0) {
        const int digits = static_cast<int>(std::log10(std::abs(count) + 1)) + 2;
        text = message(std::setprecision(std::clamp(digits, 5, 17)), value);
    }
};

/// The least of 1, 2 and 5 times a power of 10 that is at least `least`.
double round_step(double least) {
    const double unit = std::pow(10, std::floor(std::log10(least)));
    double step = 10 * unit;
    for (const double multiple : {5, 2, 1})
        step = multiple * unit >= least ? multiple * unit : step;
    return step;
}

/// The roundest number between two others.
Tick roundest(double low, double high) {
    double step = round_step(10 * std::max({std::abs(low), std::abs(high), 1e-300}));
    for (int tries = 0; tries < 60 && std::ceil(low / step) * step > high; ++tries)
        step = round_step(0.35 * step);
    return {std::ceil(low / step), step};
}

/// About `count` round numbers.
std::vector<Tick> candidates(Interval interval, int count) {
    std::vector<Tick> all;
    const double step = round_step((interval.high - interval.low) / count);
    for (int i = 0; i < count; ++i) {
        if (interval.width > 0 || count == 1) {
            all.push_back(
                roundest(interval.at((i + 0.25) / count), interval.at((i + 0.75) / count)));
        } else {
            all.emplace_back(std::ceil(interval.low / step) + i, step);
        }
    }
    return all;
}

/// As many ticks as fit along `length` pixels, where the text of each takes `extent(text)`.
template <class Extent>
std::vector<Tick> ticks(Interval interval, double length, Extent extent) {
    for (int count = static_cast<int>(length / 32); count > 0; --count) {
        std::vector<Tick> all = candidates(interval, count);
        const auto edge = [&](const Tick& tick, double side) {
            return length * interval.fraction(tick.value) + side * extent(tick.text) / 2;
        };
        std::erase_if(all, [&](const Tick& tick) {
            return !(edge(tick, -1) >= -overhang && edge(tick, 1) <= length + overhang);
        });
        const auto clash = [&](const Tick& a, const Tick& b) {
            return edge(a, 1) + 8 > edge(b, -1);
        };
        if (!all.empty() && std::ranges::adjacent_find(all, clash) == all.end()) return all;
    }
    return {};
}

std::vector<Tick> upright_ticks(Interval y, double height) {
    return ticks(y, height, [](const std::string&) { return line_height; });
}

/// Drops letters from the middle until the text fits.
std::string shortened(const Canvas& canvas, const std::string& text, double room) {
    const auto letter_start = [&](std::size_t at) {
        while (at > 0 && at < text.size() &&
               (static_cast<unsigned char>(text[at]) & 0xC0U) == 0x80U)
            --at;
        return at;
    };
    std::string result = text;
    for (std::size_t kept = std::min<std::size_t>(text.size() / 2, 100);
         kept > 0 && canvas.length_of(result) > room; --kept)
        result = text.substr(0, letter_start(kept)) + "..." +
                 text.substr(letter_start(text.size() - kept));
    return result;
}

void keep_finite(std::vector<double>& values) {
    std::erase_if(values, [](double value) { return !std::isfinite(value); });
    std::ranges::sort(values);
}

double quantile(const std::vector<double>& sorted, double share) {
    return sorted[std::lround(share * static_cast<double>(sorted.size() - 1))];
}

Interval with_margin(const Interval& interval) {
    const double size = std::max(std::abs(interval.low), std::abs(interval.high));
    if (interval.high - interval.low <= 1e-13 * size)
        return {interval.low - std::max(1.0, size), interval.high + std::max(1.0, size)};
    return {interval.at(-0.04), interval.at(1.04), interval.center, interval.width};
}

double bent(const Interval& interval, double value) {
    return interval.width > 0 ? std::asinh((value - interval.center) / interval.width) : value;
}

}  // namespace

Interval Interval::around(std::vector<double> values) {
    keep_finite(values);
    return values.empty() ? Interval{-1, 1} : with_margin({values.front(), values.back()});
}

Interval Interval::with_tails(std::vector<double> data, std::vector<double> draws) {
    keep_finite(data);
    keep_finite(draws);
    if (draws.empty()) return around(data);
    Interval interval{quantile(draws, 1e-4), quantile(draws, 1 - 1e-4)};
    if (!data.empty())
        interval = {std::min(interval.low, data.front()), std::max(interval.high, data.back())};
    const std::vector<double>& bulk = data.empty() ? draws : data;
    const double spread = quantile(bulk, 0.75) - quantile(bulk, 0.25);
    if (interval.high - interval.low > 10 * spread) {
        interval.center = quantile(bulk, 0.5);
        interval.width = spread;
    }
    return with_margin(interval);
}

double Interval::fraction(double value) const {
    return (bent(*this, value) - bent(*this, low)) / (bent(*this, high) - bent(*this, low));
}

double Interval::at(double fraction) const {
    const double place = std::lerp(bent(*this, low), bent(*this, high), fraction);
    return width > 0 ? center + width * std::sinh(place) : place;
}

double room_beside(const Canvas& canvas, Interval y, double height) {
    double longest = 0;
    for (const Tick& tick : upright_ticks(y, height))
        longest = std::max(longest, canvas.length_of(tick.text));
    return std::ceil(longest) + 16 + line_height;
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
        const auto length = [&](const std::string& text) { return canvas_->length_of(text); };
        for (const Tick& tick : ticks(x_, size_.x, length)) {
            const Point at = place({tick.value, y_.low});
            canvas_->line({at, {at.x, at.y + 4}}, ink, 1);
            canvas_->text({at.x, at.y + 15}, tick.text, ink, Anchor::middle, false);
        }
        canvas_->text({corner_.x + size_.x / 2, corner_.y + size_.y + 38},
                      shortened(*canvas_, x_label, size_.x), ink, Anchor::middle, false);
    }
    if (!y_label.empty()) {
        for (const Tick& tick : upright_ticks(y_, size_.y)) {
            const Point at = place({x_.low, tick.value});
            canvas_->line({at, {at.x - 4, at.y}}, ink, 1);
            canvas_->text({at.x - 7, at.y}, tick.text, ink, Anchor::end, false);
        }
        canvas_->text({corner_.x - room_beside(*canvas_, y_, size_.y) + line_height / 2,
                       corner_.y + size_.y / 2},
                      shortened(*canvas_, y_label, size_.y), ink, Anchor::middle, true);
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
