#pragma once

#include "src/flows/model.hpp"
#include "src/io/safetensors.hpp"

namespace flowgpu::flows {

inline constexpr int format_version = 1;

/// The tensors of a model, with its format version and definition under the metadata key "flowgpu".
io::Archive to_archive(const Model& model);

/// Throws DefinitionError if the archive is not a model of a format that this release reads.
std::shared_ptr<Model> from_archive(io::Archive archive, FlowOptions options);

}  // namespace flowgpu::flows
