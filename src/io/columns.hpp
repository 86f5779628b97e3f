#pragma once

#include <string>
#include <vector>

namespace flowgpu::io {

/// The columns that a table offers.
struct Columns {
    int count = 0;
    std::vector<std::string> names;  ///< empty without a header
    bool names_are_a_guess = false;  ///< they come from a comment
    bool first_is_index = false;     ///< row labels, as pandas and R write them

    // Positions count from 0. Both throw ArgumentError.
    [[nodiscard]] int find(const std::string& name) const;
    /// Each choice is a name, a number from 1, or a range of either, such as 1-10 or mass:energy.
    [[nodiscard]] std::vector<int> pick(const std::vector<std::string>& choices) const;
};

}  // namespace flowgpu::io
