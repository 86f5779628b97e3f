#include "src/nn/masks.hpp"

#include <algorithm>
#include <map>

namespace flowgpu::nn {

MaskDesign::MaskDesign(const Mask& adjacency) {
    // A row is its count of inputs, then its bits, so that classes are sorted by how much they see.
    using Row = std::vector<std::uint64_t>;
    std::vector<Row> rows(adjacency.rows, Row(2 + adjacency.columns / 64));
    std::map<Row, int> classes;
    for (int row = 0; row < adjacency.rows; ++row) {
        for (int column = 0; column < adjacency.columns; ++column) {
            if (!adjacency(row, column)) continue;
            ++rows[row][0];
            rows[row][1 + column / 64] |= std::uint64_t{1} << (column % 64);
        }
        classes[rows[row]] = row;
    }
    std::vector<int> examples;
    for (auto& [bits, index] : classes) {
        examples.push_back(index);
        index = static_cast<int>(examples.size()) - 1;
    }
    for (const Row& row : rows) row_classes_.push_back(classes[row]);

    const int count = static_cast<int>(examples.size());
    reads_ = Mask(count, adjacency.columns,
                  [&](int a, int column) { return adjacency(examples[a], column); });
    contains_ = Mask(count, count, [&](int a, int b) {
        const Row& outer = rows[examples[a]];
        const Row& inner = rows[examples[b]];
        return b <= a && std::equal(inner.begin() + 1, inner.end(), outer.begin() + 1,
                                    [](std::uint64_t small, std::uint64_t large) {
                                        return (small & ~large) == 0;
                                    });
    });
}

MaskDesign::Classes MaskDesign::hidden(int units, const Classes& before) const {
    Classes all(reads_.rows);
    for (int i = 0; i < reads_.rows; ++i) all[i] = i;
    const Mask mask = between(before, all);
    Classes reachable;
    for (const int candidate : all) {
        int column = 0;
        while (column < mask.columns && !mask(candidate, column)) ++column;
        if (column < mask.columns) reachable.push_back(candidate);
    }
    if (reachable.empty()) reachable = all;

    const std::int64_t count = std::ssize(reachable);
    Classes classes(units);
    for (int unit = 0; unit < units; ++unit) {
        const std::int64_t spread = units == 1 ? count - 1 : unit * (count - 1) / (units - 1);
        classes[unit] = reachable[units >= count ? unit % count : spread];
    }
    return classes;
}

MaskDesign::Classes MaskDesign::outputs(int repeat) const {
    Classes classes;
    for (const int row_class : row_classes_) classes.insert(classes.end(), repeat, row_class);
    return classes;
}

Mask MaskDesign::between(const Classes& before, const Classes& after) const {
    const int rows = static_cast<int>(after.size());
    if (before.empty())
        return {rows, reads_.columns,
                [&](int row, int column) { return reads_(after[row], column); }};
    return {rows, static_cast<int>(before.size()),
            [&](int row, int column) { return contains_(after[row], before[column]); }};
}

}  // namespace flowgpu::nn
