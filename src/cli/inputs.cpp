#include "kernels/message.hpp"
#include "src/cli/commands.hpp"
#include "src/flows/model.hpp"

namespace flowgpu::cli {

FlowOptions flow_options(const Arguments& arguments) {
    const bool own =
        arguments.ranks != nullptr &&
        (arguments.device == "auto" ||
         (arguments.device == "cuda" && arguments.local_device.kind() == Device::Kind::cuda));
    FlowOptions options = FlowOptions::parse(own ? arguments.local_device.name() : arguments.device,
                                             arguments.dtype, arguments.threads);
    options.seed = arguments.seed;
    options.tf32 = arguments.tf32;
    options.kernels = parse_kernels(arguments.kernels);
    return options;
}

Device device_of(const Arguments& arguments) { return flow_options(arguments).device; }

Flow load_flow(const Arguments& arguments, const std::string& model) {
    FlowOptions options = flow_options(arguments);
    options.random_weights = true;
    return Flow::load(model, arguments.weights, options);
}

Flow load_trained_flow(const Arguments& arguments) {
    Flow flow = load_flow(arguments, arguments.models.front());
    if (!flow.model().parameters().is_loaded() && flow.parameters().size() > 0) {
        throw ArgumentError(
            arguments.models.front() +
            " is a definition without weights; add --weights FILE, or train it first");
    }
    return flow;
}

Needs needs_of(const Flow& flow) {
    return {flow.dtype(), flow.features(), flow.context(), flow.column_names(),
            flow.context_names()};
}

Needs wide_needs(const Flow& flow) {
    Needs needs = needs_of(flow);
    needs.dtype = DType::float64;
    return needs;
}

ArrayReader open_input(const Arguments& arguments, const Needs& needs) {
    std::vector<std::string> others;
    if (arguments.context.empty() || arguments.context == arguments.input)
        others = arguments.context_columns;
    if (!arguments.weight_column.empty()) others.push_back(arguments.weight_column);
    return ArrayReader(arguments.input, {needs.dtype, arguments.columns, needs.column_names,
                                         needs.features.value_or(0), arguments.header, others,
                                         arguments.training.drop_missing});
}

ArrayReader reopen_input(const Arguments& arguments, ReadOptions options) {
    if (!std::filesystem::is_regular_file(arguments.input))
        throw FileError(arguments.input +
                        ": a pipe can be read only once, so it cannot give context or weights too");
    options.header = arguments.header;
    options.allow_missing = arguments.training.drop_missing;
    return ArrayReader(arguments.input, options);
}

std::optional<ArrayReader> open_context(const Arguments& arguments, const Needs& needs) {
    const bool picked = !arguments.context_columns.empty();
    const bool given = picked || !arguments.context.empty();
    if (given && needs.context == 0)
        throw ArgumentError(message(picked ? "--context-columns" : "--context",
                                    " was given, but the flow has no context"));
    if (!given && needs.context.value_or(0) == 0) return std::nullopt;
    const ReadOptions options{needs.dtype,
                              arguments.context_columns,
                              needs.context_names,
                              needs.context.value_or(0),
                              arguments.header,
                              {},
                              arguments.training.drop_missing};
    if (!arguments.context.empty()) return ArrayReader(arguments.context, options);
    if (picked && !arguments.input.empty()) return reopen_input(arguments, options);
    if (!needs.context_names.empty() && std::filesystem::is_regular_file(arguments.input)) {
        try {
            ArrayReader named = reopen_input(arguments, options);
            if (named.names() == needs.context_names) return named;
        } catch (const FileError&) {  // NOLINT(bugprone-empty-catch): the message below says more
        }
    }
    throw ArgumentError(
        message("the flow needs a context of ", needs.context.value_or(0),
                " numbers; give it with --context",
                arguments.input.empty() ? "" : ", or pick it with --context-columns"));
}

}  // namespace flowgpu::cli
