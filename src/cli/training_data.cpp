#include "src/cli/training_data.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "kernels/message.hpp"
#include "src/flows/model_file.hpp"
#include "src/io/cells.hpp"
#include "src/io/columns.hpp"
#include "src/io/file.hpp"
#include "src/io/limits.hpp"

namespace flowgpu::cli {
namespace {

/// `features` receives the positions of the features in the file.
Data read_data(const Arguments& arguments, const Needs& needs,
               std::vector<int>* features = nullptr) {
    ArrayReader input = open_input(arguments, needs);
    std::optional<ArrayReader> context = open_context(arguments, needs);
    if (features != nullptr) *features = input.positions();
    Data data{.column_names = input.names()};
    if (!arguments.weight_column.empty()) {
        data.weights = reopen_input(arguments, {.dtype = DType::float64,
                                                .columns = {arguments.weight_column},
                                                .width = 1})
                           .read();
    }
    data.x = input.read();
    if (context) {
        data.context = context->read();
        data.context_names = context->names();
    }
    return data;
}

/// Columns are picked as for the training rows, and by their names if those had any.
Data read_validation(Arguments arguments, const Needs& needs, const Data& training) {
    arguments.input = arguments.validation_input;
    if (!arguments.context.empty() && training.context.shape()[0] > 1 &&
        arguments.validation_context.empty()) {
        throw ArgumentError(
            "--validation-input needs --validation-context, since the flow has a context");
    }
    if (!arguments.validation_context.empty()) arguments.context = arguments.validation_context;
    Data data = read_data(arguments, needs);
    if (!data.column_names.empty() && !training.column_names.empty())
        arguments.columns = training.column_names;
    if (!data.context_names.empty() && !training.context_names.empty())
        arguments.context_columns = training.context_names;
    return data.column_names == training.column_names &&
                   data.context_names == training.context_names
               ? data
               : read_data(arguments, needs);
}

/// The features that `choices` picks. Numbers are those of the file's columns, as in --columns.
std::vector<std::size_t> pick_features(const std::string& choices, const Data& data,
                                       const std::vector<int>& positions) {
    io::Columns columns{.count = std::ranges::max(positions) + 1};
    if (!data.column_names.empty()) columns.names.resize(columns.count);
    for (std::size_t i = 0; i < data.column_names.size(); ++i)
        columns.names[positions[i]] = data.column_names[i];
    std::vector<std::size_t> features;
    for (const int column :
         choices.empty() ? positions : columns.pick(io::split_cells(choices, ','))) {
        const auto found = std::ranges::find(positions, column);
        if (found != positions.end()) features.push_back(found - positions.begin());
    }
    if (features.empty()) throw ArgumentError("that column is not a feature");
    return features;
}

/// Writes [COLUMNS=]LOW:HIGH into a definition. An end that is left empty stays as it is.
void add_bounds(io::Json& definition, const std::string& text, const Data& data,
                const std::vector<int>& positions) {
    const std::size_t start = text.rfind('=') + 1;
    const std::vector<std::string> ends = io::split_cells(text.substr(start), ':');
    if (ends.size() != 2 || (ends[0].empty() && ends[1].empty()))
        throw ArgumentError("it must be COLUMNS=LOW:HIGH, with one end or both, such as mass=0:");
    const auto features =
        pick_features(text.substr(0, start == 0 ? 0 : start - 1), data, positions);
    for (const int side : {0, 1}) {
        if (ends[side].empty()) continue;
        const std::optional<double> bound =
            io::parse_number<double>(ends[side], io::DecimalMark::point);
        if (!bound || std::isnan(*bound))
            throw ArgumentError(message('"', ends[side], "\" is not a number"));
        io::Json& list = definition[side == 0 ? "lower" : "upper"];
        if (!list.is_array()) list = std::vector<io::Json>(positions.size(), list);
        const bool open = std::isinf(*bound) && (*bound > 0) == (side == 1);
        for (const std::size_t feature : features)
            list[feature] = open ? io::Json() : io::Json(*bound);
    }
}

/// A word of letters that names no file is a preset.
io::Json read_definition(const std::string& model) {
    const bool is_word = std::ranges::all_of(
        model, [](char letter) { return std::isalpha(static_cast<unsigned char>(letter)) != 0; });
    if (is_word && !std::filesystem::is_regular_file(model)) return {{"type", model}};
    return *io::parse_json(io::InputFile(model).read_text(limits::json_bytes + 1));
}

Job job_for_definition(const Arguments& arguments, const std::string& model) {
    io::Json definition = read_definition(model);
    const auto width = [&](const char* key) {
        const bool given = definition.contains(key) && definition[key].is_number_unsigned() &&
                           definition[key] <= limits::context;
        return given ? std::optional(definition[key].get<int>()) : std::nullopt;
    };
    const Needs needs{
        .dtype = DType::float64, .features = width("features"), .context = width("context")};
    std::vector<int> positions;
    Data data = read_data(arguments, needs, &positions);
    for (const std::string& text : arguments.bounds) {
        try {
            if (definition.is_object()) add_bounds(definition, text, data, positions);
        } catch (const ArgumentError& error) {
            throw ArgumentError(message("--bounds ", text, ": ", error.what()));
        }
    }
    return {flow_for(definition.dump(), data, flow_options(arguments)), data};
}

Job job_for_model(const Arguments& arguments, const std::string& model) {
    if (!arguments.bounds.empty())
        throw ArgumentError(
            "--bounds needs a definition or a preset, since weights depend on them");
    const Flow flow = load_flow(arguments, model);
    return {flow, read_data(arguments, wide_needs(flow))};
}

}  // namespace

Job read_job(const Arguments& arguments) {
    const std::string& model = arguments.models.front();
    const bool has_weights =
        !arguments.weights.empty() ||
        (std::filesystem::is_regular_file(model) && flows::is_model_file(model));
    Job job = has_weights
                  ? job_for_model(arguments, model)
                  : io::naming_file(model, [&] { return job_for_definition(arguments, model); });
    if (!arguments.row_weights.empty()) {
        job.data.weights =
            read_array(arguments.row_weights, {.dtype = DType::float64,
                                               .width = 1,
                                               .allow_missing = arguments.training.drop_missing});
    }
    if (!arguments.validation_input.empty())
        job.validation = read_validation(arguments, wide_needs(job.flow), job.data);
    return job;
}

}  // namespace flowgpu::cli
