#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string_view>

namespace flowgpu::io {

using Json = nlohmann::json;

/// Parses JSON that may have a byte-order mark and comments. Throws DefinitionError for bad syntax,
/// a repeated key, or text past the limits on size and nesting.
std::shared_ptr<Json> parse_json(std::string_view text);

}  // namespace flowgpu::io
