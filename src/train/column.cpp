#include "src/train/column.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace flowgpu::train {
namespace {

constexpr std::int64_t sample_size = 16384;
constexpr int columns_at_once = 16;

/// One row from each of equal stretches, at offsets that follow no period of the data.
std::vector<std::int64_t> sample_of(const std::vector<std::int64_t>& rows) {
    if (std::ssize(rows) <= sample_size) return rows;
    std::vector<std::int64_t> sample;
    for (std::int64_t i = 0; i < sample_size; ++i) {
        const std::int64_t first = std::ssize(rows) * i / sample_size;
        const std::int64_t length = std::ssize(rows) * (i + 1) / sample_size - first;
        const double offset = std::fmod(static_cast<double>(i) * std::numbers::phi, 1);
        sample.push_back(
            rows[first + static_cast<std::int64_t>(offset * static_cast<double>(length))]);
    }
    return sample;
}

/// The points of `count` neighbouring columns, of which `values` is the first number.
template <class T>
std::vector<std::vector<Point>> collect(const Source& source,
                                        const std::vector<std::int64_t>& sample, const T* values,
                                        std::int64_t width, int count) {
    const double stride =
        static_cast<double>(source.rows.size()) / static_cast<double>(sample.size());
    std::vector<std::vector<Point>> points(count);
    std::vector<T> low(values + sample[0] * width, values + sample[0] * width + count);
    std::vector<T> high = low;
    for (const std::int64_t row : sample) {
        for (int i = 0; i < count; ++i) {
            const T value = values[row * width + i];
            points[i].push_back({value, stride * std::abs(source.weight(row))});
            low[i] = std::min(low[i], value);
            high[i] = std::max(high[i], value);
        }
    }
    for (const std::int64_t row : source.rows) {
        for (int i = 0; i < count; ++i) {
            const T value = values[row * width + i];
            if (value < low[i] || value > high[i]) [[unlikely]]
                points[i].push_back({value, std::abs(source.weight(row))});
        }
    }
    return points;
}

}  // namespace

Column::Column(std::vector<Point> points) : points_(std::move(points)) {
    std::ranges::stable_sort(points_, {}, &Point::value);
    double total = 0;
    for (const Point& point : points_) total += point.weight;
    for (Point& point : points_) point.weight /= total;
}

double Column::median() const {
    double below = 0;
    for (const Point& point : points_) {
        if (below += point.weight; below >= 0.5) return point.value;
    }
    return most();
}

double Column::spread() const {
    const double middle = median();
    std::vector<Point> distances;
    for (const Point& point : points_) {
        if (point.value != middle)
            distances.push_back({std::abs(point.value - middle), point.weight});
    }
    return distances.empty() ? 0 : Column(std::move(distances)).median() / 0.6745;
}

std::vector<double> Column::distinct_values() const {
    std::vector<double> values;
    for (const Point& point : points_) {
        if (values.empty() || point.value != values.back()) values.push_back(point.value);
    }
    return values;
}

Column Column::mapped(const std::function<double(double)>& map) const {
    std::vector<Point> points = points_;
    for (Point& point : points) point.value = map(point.value);
    return Column(std::move(points));
}

void for_each_column(const Source& source, const Tensor& table,
                     const std::function<void(int, const Column&)>& visit) {
    const int width = table.defined() ? static_cast<int>(table.shape()[1]) : 0;
    const std::vector<std::int64_t> sample = sample_of(source.rows);
    for (int first = 0; first < width; first += columns_at_once) {
        const int count = std::min(columns_at_once, width - first);
        auto points = with_type(table.dtype(), [&]<class T>() {
            return collect(source, sample, table.data<T>() + first, width, count);
        });
        for (int i = 0; i < count; ++i) visit(first + i, Column(std::move(points[i])));
    }
}

}  // namespace flowgpu::train
