// How flows are made, loaded and saved.

#include "kernels/message.hpp"
#include "src/flows/model_file.hpp"
#include "src/io/file.hpp"
#include "src/io/limits.hpp"

namespace flowgpu {
namespace {

flows::FlowRecipe read_definition_file(const std::filesystem::path& path,
                                       const FlowOptions& options) {
    const std::string text = io::InputFile(path).read_text(limits::json_bytes + 1);
    return io::naming_file(
        path, [&] { return flows::read_definition(*io::parse_json(text), options.types); });
}

}  // namespace

FlowOptions FlowOptions::parse(std::string_view device, std::string_view precision, int threads) {
    FlowOptions options{.device = Device::parse(device), .mixed_precision = precision == "mixed"};
    if (options.device.kind() == Device::Kind::cpu) options.device = Device::cpu(threads);
    if (precision == "float32" || precision == "float64") {
        options.dtype = precision == "float32" ? DType::float32 : DType::float64;
    } else if (!precision.empty() && !options.mixed_precision) {
        throw ArgumentError(
            message("dtype must be 'float32', 'float64' or 'mixed', not '", precision, "'"));
    }
    return options;
}

Flow Flow::from_json(std::string_view definition, const FlowOptions& options) {
    return Flow(std::make_shared<flows::Model>(
        flows::read_definition(*io::parse_json(definition), options.types), std::nullopt, options));
}

Flow Flow::from_tensors(std::string_view definition, const std::map<std::string, Tensor>& tensors,
                        const FlowOptions& options) {
    io::Archive archive;
    for (const auto& [name, tensor] : tensors) {
        archive.tensors[name] = {tensor.shape(), tensor.to_vector()};
        if (tensor.dtype() == DType::float64) archive.dtype = DType::float64;
    }
    return Flow(
        flows::from_weights(flows::read_definition(*io::parse_json(definition), options.types),
                            std::move(archive), options));
}

Flow Flow::load(const std::filesystem::path& path, const FlowOptions& options) {
    if (flows::is_model_file(path))
        return Flow(io::naming_file(
            path, [&] { return flows::from_archive(io::read_safetensors(path), options); }));
    flows::FlowRecipe recipe = read_definition_file(path, options);
    return Flow(io::naming_file(path, [&] {
        return std::make_shared<flows::Model>(std::move(recipe), std::nullopt, options);
    }));
}

Flow Flow::load(const std::filesystem::path& definition, const std::filesystem::path& weights,
                const FlowOptions& options) {
    if (weights.empty()) return load(definition, options);
    if (flows::is_model_file(definition)) {
        throw FileError(definition.string() +
                        ": this is a model with weights of its own, but separate weights need a "
                        "JSON definition");
    }
    flows::FlowRecipe recipe = read_definition_file(definition, options);
    return Flow(io::naming_file(weights, [&] {
        return flows::from_weights(std::move(recipe), io::read_safetensors(weights), options);
    }));
}

void Flow::save(const std::filesystem::path& path) const {
    io::write_safetensors(path, to_archive(*model_));
}

Flow Flow::to(const FlowOptions& options) const {
    FlowOptions all = options;
    all.types.insert(model_->options().types.begin(), model_->options().types.end());
    return Flow(flows::from_archive(to_archive(*model_), all));
}

}  // namespace flowgpu
