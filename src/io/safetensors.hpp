#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "src/nn/parameters.hpp"

namespace flowgpu::io {

/// The contents of a .safetensors file.
struct Archive {
    nn::Records tensors;
    std::map<std::string, std::string> metadata;
    /// The precision of the real tensors. On reading, float64 if any of them is.
    DType dtype = DType::float32;
};

/// Throws FileError.
Archive read_safetensors(const std::filesystem::path& path);
void write_safetensors(const std::filesystem::path& path, const Archive& archive);

}  // namespace flowgpu::io
