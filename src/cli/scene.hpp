#pragma once

#include "src/cli/axes.hpp"
#include "src/cli/commands.hpp"

namespace flowgpu::cli {

/// What a picture is drawn from. Its lists have an entry for each feature that is shown.
struct Scene {
    using Columns = std::vector<std::vector<double>>;

    Flow flow;
    std::vector<int> shown;
    bool is_cut_short = false;  ///< there are more features, and none were picked
    Tensor context;
    /// Discrete features are spread over their cells. Without an input, `data` is empty.
    Columns data, samples;
    std::int64_t dropped = 0;  ///< rows of data with a missing cell
    std::vector<std::string> labels;
    std::vector<Interval> ranges;

    explicit Scene(const Arguments& arguments);

    [[nodiscard]] int size() const { return static_cast<int>(shown.size()); }
};

}  // namespace flowgpu::cli
