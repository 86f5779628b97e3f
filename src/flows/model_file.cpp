#include "src/flows/model_file.hpp"

#include <nlohmann/json.hpp>

#include "flowgpu/error.hpp"
#include "kernels/message.hpp"
#include "src/flows/margin_records.hpp"
#include "src/io/file.hpp"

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

/// Refuses to run in float32 a model whose columns need the float64 that it was saved in.
void check_narrowing(const Model& model) {
    for (const bool context : {false, true}) {
        const Scaling& scaling = context ? model.scalings().context : model.scalings().x;
        for (std::size_t i = 0; scaling.fitted && i < scaling.columns.size(); ++i) {
            const Margin& margin = scaling.columns[i];
            const double spread = std::abs(margin.restore(1) - margin.restore(-1)) / 2;
            if (margin.single_resolution(margin.restore(0), spread) >= least_resolution) continue;
            throw ArgumentError(
                message("float32 cannot hold ", context ? "context " : "",
                        column_label(context ? model.names.context : model.names.columns, i),
                        " of this model; use float64 or mixed precision"));
        }
    }
}

}  // namespace

/// A safetensors file starts with a small 64-bit number, and text has no zero bytes.
bool is_model_file(const std::filesystem::path& path) {
    return path.extension() == ".safetensors" ||
           io::InputFile(path).read_text(8).ends_with(std::string(2, '\0'));
}

io::Archive to_archive(const Model& model, int least_format) {
    io::Json header{{"format", std::max(least_format, are_plain(model.scalings()) ? 1 : 2)},
                    {"definition", *io::parse_json(model.recipe().definition)},
                    {"columns", model.names.columns},
                    {"context_columns", model.names.context}};
    if (model.is_fresh()) header["fresh"] = true;
    io::Archive archive{
        model.parameters().records(),
        {{"flowgpu", header.dump(-1, ' ', false, io::Json::error_handler_t::replace)}},
        model.parameters().flat().dtype()};
    add_scalings(archive.tensors, model.scalings());
    return archive;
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

std::shared_ptr<Model> from_weights(FlowRecipe recipe, io::Archive archive,
                                    const FlowOptions& options, bool fresh) {
    return std::make_shared<Model>(
        std::move(recipe), Model::Saved{std::move(archive.tensors), archive.dtype, fresh}, options);
}

std::shared_ptr<Model> from_archive(io::Archive archive, const FlowOptions& options) {
    const io::Json header = checked_header(archive);
    std::erase_if(archive.tensors,
                  [](const auto& item) { return item.first.starts_with(checkpoint_prefix); });
    const bool narrows = archive.dtype == DType::float64 && options.dtype == DType::float32;
    auto model =
        from_weights(read_definition(header["definition"], options.types), std::move(archive),
                     options, header.value("fresh", io::Json()) == true);
    const Widths& widths = model->recipe().widths;
    model->names = {read_names(header, "columns", widths.features),
                    read_names(header, "context_columns", widths.context)};
    if (narrows) check_narrowing(*model);
    return model;
}

}  // namespace flowgpu::flows
