#pragma once

#include <functional>

#include "src/train/source.hpp"

namespace flowgpu::train {

struct Point {
    double value, weight;
};

/// The distribution of one column, as ascending points whose weights sum to 1.
class Column {
public:
    /// The points may come in any order, with any positive weights.
    explicit Column(std::vector<Point> points);

    [[nodiscard]] const std::vector<Point>& points() const { return points_; }
    [[nodiscard]] double least() const { return points_.front().value; }
    [[nodiscard]] double most() const { return points_.back().value; }
    [[nodiscard]] double median() const;
    /// The median distance from the median, among the points off it, scaled to be the deviation of
    /// a normal distribution. Outliers do not move it, and it is 0 only for a constant.
    [[nodiscard]] double spread() const;
    [[nodiscard]] std::vector<double> distinct_values() const;
    /// The distribution of `map(value)`.
    [[nodiscard]] Column mapped(const std::function<double(double)>& map) const;

private:
    std::vector<Point> points_;
};

/// Calls `visit(position, column)` for each column of `table`, which is the source's x or context.
/// A long column is represented by a sample, and by every value beyond the sample's range, so that
/// no outlier is lost.
void for_each_column(const Source& source, const Tensor& table,
                     const std::function<void(int, const Column&)>& visit);

}  // namespace flowgpu::train
