// How flows are made, loaded and saved.

#include "src/flows/model_file.hpp"
#include "src/io/file.hpp"
#include "src/io/limits.hpp"

namespace flowgpu {
namespace {

/// A safetensors file starts with a small 64-bit number, and text has no zero bytes.
bool is_binary(const std::filesystem::path& path) {
    return path.extension() == ".safetensors" || io::InputFile(path).read_text(8).ends_with(std::string(2, '\0'));
}

flows::FlowRecipe read_definition_file(const std::filesystem::path& path) {
    const std::string text = io::InputFile(path).read_text(limits::json_bytes + 1);
    return io::naming_file(path, [&] { return flows::read_definition(*io::parse_json(text)); });
}

}  // namespace

Flow Flow::from_json(std::string_view definition, const FlowOptions& options) {
    return Flow(std::make_shared<flows::Model>(flows::read_definition(*io::parse_json(definition)), std::nullopt, options));
}

Flow Flow::load(const std::filesystem::path& path, const FlowOptions& options) {
    if (is_binary(path)) return Flow(io::naming_file(path, [&] { return flows::from_archive(io::read_safetensors(path), options); }));
    flows::FlowRecipe recipe = read_definition_file(path);
    return Flow(io::naming_file(path, [&] { return std::make_shared<flows::Model>(std::move(recipe), std::nullopt, options); }));
}

Flow Flow::load(const std::filesystem::path& definition, const std::filesystem::path& weights, const FlowOptions& options) {
    if (is_binary(definition)) {
        throw FileError(definition.string() + ": this is a model with weights of its own, but separate weights need a JSON definition");
    }
    flows::FlowRecipe recipe = read_definition_file(definition);
    io::Archive archive = io::read_safetensors(weights);
    FlowOptions chosen = options;
    chosen.dtype = options.dtype.value_or(archive.dtype);
    return Flow(io::naming_file(weights, [&] { return std::make_shared<flows::Model>(std::move(recipe), std::move(archive.tensors), chosen); }));
}

void Flow::save(const std::filesystem::path& path) const { io::write_safetensors(path, to_archive(*model_)); }

Flow Flow::to(const FlowOptions& options) const { return Flow(flows::from_archive(to_archive(*model_), options)); }

}  // namespace flowgpu
