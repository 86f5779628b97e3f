#pragma once

#include <map>

#include "flowgpu/train.hpp"
#include "src/flows/model_file.hpp"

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
    /// A run that began in format 1 stays in it, and so keeps the defaults that it began with.
    int format = flows::format_version;
};

/// A checkpoint is a model file, with more tensors and the metadata key "flowgpu.training".
void save_checkpoint(const std::filesystem::path& path, const RunState& state);

/// A checkpoint that has been read. Everything throws FileError if it is damaged, or belongs to
/// another run.
class Checkpoint {
public:
    explicit Checkpoint(std::filesystem::path path);

    [[nodiscard]] DType dtype() const { return archive_.dtype; }
    /// Runs of format 1 had other defaults. Options that are at today's get those of such a run.
    [[nodiscard]] TrainOptions with_its_defaults(TrainOptions options) const;
    [[nodiscard]] flows::Scalings scalings(const flows::Model& model) const;
    void restore(RunState& state) const;

private:
    template <class Body>
    auto reading(Body body) const;
    void require_same(const std::string& name, const std::string& value) const;

    std::filesystem::path path_;
    io::Archive archive_;
    int format_ = 0;
    std::shared_ptr<io::Json> header_;
};

}  // namespace flowgpu::train
