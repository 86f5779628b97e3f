#pragma once

#include "src/flows/model.hpp"
#include "src/io/safetensors.hpp"

namespace flowgpu::flows {

inline constexpr int format_version = 2;
/// A checkpoint is a model with more tensors, whose names start with this.
inline constexpr std::string_view checkpoint_prefix = "training.";

/// Whether the file holds tensors, and not the text of a definition.
bool is_model_file(const std::filesystem::path& path);

/// The tensors of a model, with its format version and definition under the metadata key "flowgpu".
/// The version is the lowest, from `least_format` up, that holds the model.
io::Archive to_archive(const Model& model, int least_format = 1);

/// That metadata. Throws DefinitionError unless it is of a format that this release reads.
io::Json checked_header(const io::Archive& archive);

std::shared_ptr<Model> from_archive(io::Archive archive, const FlowOptions& options);
/// Unless the options say otherwise, it takes the precision of the tensors.
std::shared_ptr<Model> from_weights(FlowRecipe recipe, io::Archive archive,
                                    const FlowOptions& options, bool fresh = false);

}  // namespace flowgpu::flows
