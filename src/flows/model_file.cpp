#include "src/flows/model_file.hpp"

#include <nlohmann/json.hpp>

#include "flowgpu/error.hpp"
#include "kernels/message.hpp"

namespace flowgpu::flows {

namespace {

std::vector<std::string> read_names(const io::Json& header, const char* key, int count) {
    const io::Json names = header.value(key, io::Json::array());
    const bool strings = names.is_array() && std::ranges::all_of(names, [](const io::Json& name) {
                             return name.is_string();
                         });
    if (!strings || (!names.empty() && std::ssize(names) != count)) {
        throw DefinitionError(
            message("the metadata's \"", key, "\" must be a list of ", count, " names"));
    }
    return names;
}

}  // namespace

io::Archive to_archive(const Model& model) {
    const io::Json header{{"format", format_version},
                          {"definition", *io::parse_json(model.recipe().definition)},
                          {"columns", model.names.columns},
                          {"context_columns", model.names.context}};
    return {model.parameters().records(),
            {{"flowgpu", header.dump(-1, ' ', false, io::Json::error_handler_t::replace)}},
            model.parameters().flat().dtype()};
}

io::Json checked_header(const io::Archive& archive) {
    if (!archive.metadata.contains("flowgpu")) {
        throw DefinitionError(
            "the file holds tensors but no definition; give a JSON definition as the model, and "
            "this file as its weights");
    }
    io::Json header = *io::parse_json(archive.metadata.at("flowgpu"));
    if (!header.contains("format") || !header["format"].is_number_unsigned() ||
        header["format"] == 0) {
        throw DefinitionError("the metadata \"flowgpu\" has no format version");
    }
    if (header["format"] > format_version) {
        throw DefinitionError(message("the model has format version ", header["format"],
                                      ", but this release of flowgpu reads versions up to ",
                                      format_version, "; upgrade flowgpu to open it"));
    }
    if (!header.contains("definition"))
        throw DefinitionError("the metadata \"flowgpu\" has no definition");
    return header;
}

std::shared_ptr<Model> from_weights(FlowRecipe recipe, io::Archive archive, FlowOptions options) {
    if (!options.mixed_precision) options.dtype = options.dtype.value_or(archive.dtype);
    return std::make_shared<Model>(std::move(recipe), std::move(archive.tensors), options);
}

std::shared_ptr<Model> from_archive(io::Archive archive, const FlowOptions& options) {
    const io::Json header = checked_header(archive);
    std::erase_if(archive.tensors,
                  [](const auto& item) { return item.first.starts_with(checkpoint_prefix); });
    auto model = from_weights(read_definition(header["definition"], options.types),
                              std::move(archive), options);
    const Widths& widths = model->recipe().widths;
    model->names = {read_names(header, "columns", widths.features),
                    read_names(header, "context_columns", widths.context)};
    return model;
}

}  // namespace flowgpu::flows
