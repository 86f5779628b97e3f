#include "kernels/message.hpp"
#include "src/cli/commands.hpp"

namespace flowgpu::cli {

namespace {

FlowOptions options_of(const Arguments& arguments) {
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

}  // namespace

Device device_of(const Arguments& arguments) { return options_of(arguments).device; }

Flow load_flow(const Arguments& arguments, const std::string& model) {
    return Flow::load(model, arguments.weights, options_of(arguments));
}

Flow load_trained_flow(const Arguments& arguments) {
    Flow flow = load_flow(arguments, arguments.models.front());
    if (flow.is_fresh() && flow.parameters().size() > 0) {
        throw ArgumentError(
            arguments.models.front() +
            " is a definition without weights; add --weights FILE, or train it first");
    }
    return flow;
}

ArrayReader open_input(const Arguments& arguments, const Flow& flow, bool as_data) {
    return ArrayReader(arguments.input, {flow.dtype(), arguments.columns,
                                         as_data ? flow.column_names() : std::vector<std::string>{},
                                         flow.features(), arguments.header});
}

std::optional<ArrayReader> open_context(const Arguments& arguments, const Flow& flow) {
    if (flow.context() == 0) {
        if (!arguments.context.empty())
            throw ArgumentError("--context was given, but the flow has no context");
        return std::nullopt;
    }
    if (arguments.context.empty())
        throw ArgumentError(message("the flow needs a context of ", flow.context(),
                                    " numbers; give it with --context"));
    return ArrayReader(arguments.context, {flow.dtype(), arguments.context_columns,
                                           flow.context_names(), flow.context(), arguments.header});
}

}  // namespace flowgpu::cli
