#include "src/flows/model_file.hpp"

#include <nlohmann/json.hpp>

#include "flowgpu/error.hpp"
#include "kernels/message.hpp"

namespace flowgpu::flows {

io::Archive to_archive(const Model& model) {
    const io::Json header{{"format", format_version}, {"definition", *io::parse_json(model.recipe().definition)}};
    return {model.parameters().records(), {{"flowgpu", header.dump()}}, model.parameters().flat().dtype()};
}

std::shared_ptr<Model> from_archive(io::Archive archive, FlowOptions options) {
    if (!archive.metadata.contains("flowgpu")) {
        throw DefinitionError("the file holds tensors but no definition; give a JSON definition as the model, and this file as its weights");
    }
    const io::Json header = *io::parse_json(archive.metadata["flowgpu"]);
    if (!header.contains("format") || !header["format"].is_number_unsigned() || header["format"] == 0) {
        throw DefinitionError("the metadata \"flowgpu\" has no format version");
    }
    if (header["format"] > format_version) {
        throw DefinitionError(message("the model has format version ", header["format"], ", but this release of flowgpu reads versions up to ",
                                      format_version, "; upgrade flowgpu to open it"));
    }
    if (!header.contains("definition")) throw DefinitionError("the metadata \"flowgpu\" has no definition");
    options.dtype = options.dtype.value_or(archive.dtype);
    return std::make_shared<Model>(read_definition(header["definition"]), std::move(archive.tensors), options);
}

}  // namespace flowgpu::flows
