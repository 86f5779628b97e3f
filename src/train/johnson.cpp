#include "src/train/johnson.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace flowgpu::train {
namespace {

/// Merges neighbours into a few hundred points. The groups shrink toward both ends, to single
/// points, since the tails decide the fit.
std::vector<Point> thinned(const std::vector<Point>& points) {
    const std::int64_t count = std::ssize(points);
    std::vector<Point> groups;
    for (std::int64_t first = 0; first < count;) {
        const std::int64_t size =
            std::max<std::int64_t>(1, std::min({first / 4, (count - first) / 5, count / 128}));
        Point group{0, 0};
        for (std::int64_t i = first; i < first + size; ++i) {
            group.value += points[i].weight * (points[i].value - points[first].value);
            group.weight += points[i].weight;
        }
        if (group.weight > 0)
            groups.push_back({points[first].value + group.value / group.weight, group.weight});
        first += size;
    }
    return groups;
}

/// The mean and the deviation of `map(value)`.
template <class Map>
std::pair<double, double> moments(const std::vector<Point>& points, Map map) {
    const double origin = map(points[points.size() / 2].value);
    double mean = 0;
    double squares = 0;
    for (const Point& point : points) {
        const double value = map(point.value) - origin;
        mean += point.weight * value;
        squares += point.weight * value * value;
    }
    return {origin + mean, std::sqrt(std::max(squares - mean * mean, 0.0))};
}

struct Curve {
    double center, width;
    double loss;  ///< minus the mean log likelihood, up to a constant
};

/// The likelihood of a center and a width, for a column in units of its spread.
class Profile {
public:
    Profile(const Column& column, bool gentle)
        : points_(thinned(column.points())), gentle_(gentle) {}

    [[nodiscard]] double straight_loss() const {
        return std::log(moments(points_, [](double value) { return value; }).second);
    }

    /// The nearest curve that is allowed.
    [[nodiscard]] Curve at(double center, double width) const {
        center = std::clamp(center, points_.front().value - 30, points_.back().value + 30);
        width = std::clamp(width, gentle_ ? 2 : least_width(center), 1e3);
        const double deviation = moments(points_, [&](double value) {
                                     return std::asinh((value - center) / width);
                                 }).second;
        double loss = std::log(deviation);
        for (const Point& point : points_)
            loss += point.weight * std::log(std::hypot(width, point.value - center));
        return {center, width,
                std::isfinite(loss) ? loss : std::numeric_limits<double>::infinity()};
    }

    /// Nelder and Mead's simplex search, in the center and the log of the width.
    [[nodiscard]] Curve descend(const Curve& start) const {
        std::array simplex{start, at(start.center + start.width / 2, start.width),
                           at(start.center, 2 * start.width)};
        auto& [best, second, worst] = simplex;
        const auto along = [&](const Curve& from, const Curve& to, double t) {
            return at(std::lerp(from.center, to.center, t),
                      from.width * std::pow(to.width / from.width, t));
        };
        for (int round = 0; round < 60; ++round) {
            std::ranges::sort(simplex, {}, &Curve::loss);
            if (worst.loss - best.loss < 1e-6) break;
            const Curve middle{(best.center + second.center) / 2,
                               std::sqrt(best.width * second.width), 0};
            const Curve mirrored = along(worst, middle, 2);
            if (mirrored.loss < best.loss) {
                worst = std::ranges::min(mirrored, along(worst, middle, 3), {}, &Curve::loss);
            } else if (mirrored.loss < second.loss) {
                worst = mirrored;
            } else if (const Curve inner = along(worst, middle, 0.5); inner.loss < worst.loss) {
                worst = inner;
            } else {
                second = along(best, second, 0.5);
                worst = along(best, worst, 0.5);
            }
        }
        return std::ranges::min(simplex, {}, &Curve::loss);
    }

private:
    /// The likelihood grows without limit as the width shrinks around one value. So a width below
    /// 0.22 must still reach three other points, and 1% of the rows. That leaves room for a column
    /// that spans many decades.
    [[nodiscard]] double least_width(double center) const {
        auto above = std::ranges::lower_bound(points_, center, {}, &Point::value);
        auto below = above;
        double nearest = -1;
        double distance = 0;
        double weight = 0;
        for (int count = 0; count < 3 || weight < 0.01;) {
            const bool has_below = below != points_.begin();
            if (!has_below && above == points_.end()) return 0.22;
            const bool down = has_below && (above == points_.end() ||
                                            center - (below - 1)->value < above->value - center);
            const Point& point = down ? *--below : *above++;
            distance = std::abs(point.value - center);
            if (nearest < 0) nearest = distance;
            if (distance == nearest) continue;
            ++count;
            weight += point.weight;
        }
        return std::clamp(distance, 1e-12, 0.22);
    }

    std::vector<Point> points_;
    bool gentle_;
};

}  // namespace

void fit_johnson(flows::Margin& margin, const Column& column, std::int64_t rows) {
    const double median = column.median();
    const double spread = column.spread();
    margin.center = margin.width = 0;
    margin.loc = median;
    margin.scale = 1;
    if (spread == 0) return;

    const Column units = column.mapped([&](double value) { return (value - median) / spread; });
    const Profile profile(units, margin.gentle);
    const Curve logarithm =
        std::ranges::min({profile.at(units.least(), 0), profile.at(units.most(), 0),
                          profile.at(-median / spread, 0)},
                         {}, &Curve::loss);
    const Curve best = std::ranges::min(profile.descend(profile.at(0, 2)),
                                        profile.descend(logarithm), {}, &Curve::loss);
    // Two more parameters gain 1 nat in all by chance, and over 5 nats once in 150 columns.
    if (static_cast<double>(rows) * (profile.straight_loss() - best.loss) <= 5) {
        const auto [mean, deviation] = moments(units.points(), [](double value) { return value; });
        margin.loc = median + spread * mean;
        margin.scale = spread * deviation;
        return;
    }
    margin.center = median + spread * best.center;
    margin.width = spread * best.width;
    std::tie(margin.loc, margin.scale) = moments(units.points(), [&](double value) {
        return std::asinh((value - best.center) / best.width);
    });
}

}  // namespace flowgpu::train
