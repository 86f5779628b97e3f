#include "kernels/message.hpp"
#include "src/cli/commands.hpp"

namespace flowgpu::cli {

Device device_of(const Arguments& arguments) {
    Device device = Device::parse(arguments.device);
    if (arguments.ranks != nullptr && (arguments.device == "auto" || arguments.device == "cuda"))
        device = arguments.local_device;
    return device.kind() == Device::Kind::cpu ? Device::cpu(arguments.threads) : device;
}

Flow load_flow(const Arguments& arguments, const std::string& model) {
    FlowOptions options{
        .device = device_of(arguments), .seed = arguments.seed, .tf32 = arguments.tf32};
    options.mixed_precision = arguments.dtype == "mixed";
    if (!arguments.dtype.empty())
        options.dtype = arguments.dtype == "float32" ? DType::float32 : DType::float64;
    return arguments.weights.empty() ? Flow::load(model, options)
                                     : Flow::load(model, arguments.weights, options);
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
