#pragma once

#include "src/cli/commands.hpp"

namespace flowgpu::cli {

/// A flow and the rows to train it on. The rows are in float64, so that `fit` can tell whether
/// float32 holds them.
struct Job {
    Flow flow;
    Data data;
    std::optional<Data> validation;
};

/// The model may be a model file, a definition that leaves its widths to the data, or a preset.
Job read_job(const Arguments& arguments);

}  // namespace flowgpu::cli
