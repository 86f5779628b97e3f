#pragma once

#include <map>

#include "flowgpu/train.hpp"

namespace flowgpu::train {

/// All that a run needs in order to carry on. The tensors are the run's own, so loading restores
/// it.
struct RunState {
    Flow flow;
    Adam optimizer;
    Tensor best_parameters;
    TrainReport report;
    /// What must be the same for a run to count as the same, each under a name for people.
    std::map<std::string, std::string> identity;
};

/// A checkpoint is a model file, with more tensors and the metadata key "flowgpu.training".
void save_checkpoint(const std::filesystem::path& path, const RunState& state);
/// Throws FileError if the checkpoint belongs to another run.
void load_checkpoint(const std::filesystem::path& path, RunState& state);

}  // namespace flowgpu::train
