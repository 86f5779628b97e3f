#pragma once

#include <cstdint>
#include <vector>

namespace flowgpu::nn {

/// Which outputs (rows) may depend on which inputs (columns).
struct Mask {
    int rows = 0;
    int columns = 0;
    std::vector<std::uint8_t> cells;

    Mask() = default;
    template <class Rule>
    Mask(int row_count, int column_count, Rule allowed) : rows(row_count), columns(column_count) {
        cells.reserve(static_cast<std::size_t>(rows) * columns);
        for (int row = 0; row < rows; ++row) {
            for (int column = 0; column < columns; ++column)
                cells.push_back(allowed(row, column) ? 1 : 0);
        }
    }

    bool operator()(int row, int column) const {
        return cells[static_cast<std::size_t>(row) * columns + column] != 0;
    }
};

/// Designs the masks of a network whose outputs may read only the inputs that an adjacency matrix
/// allows (Germain et al. 2015, arXiv:1502.03509). Each distinct row of the adjacency is a class.
/// A unit belongs to one, and may read the units whose classes see no more than its own.
class MaskDesign {
public:
    /// The class of each unit of a layer. Empty for the network's inputs.
    using Classes = std::vector<int>;

    explicit MaskDesign(const Mask& adjacency);

    /// Deals out the classes that have something to read. With too few units, they are spread over
    /// the whole range, so that every input keeps an influence.
    [[nodiscard]] Classes hidden(int units, const Classes& before) const;
    /// `repeat` outputs for each row of the adjacency.
    [[nodiscard]] Classes outputs(int repeat) const;
    [[nodiscard]] Mask between(const Classes& before, const Classes& after) const;

private:
    Mask reads_;     ///< class by input
    Mask contains_;  ///< class by class
    Classes row_classes_;
};

}  // namespace flowgpu::nn
