// A flow's specialised kernels as files.

#include <algorithm>
#include <set>

#include "flowgpu/kernels.hpp"
#include "kernels/cuda/toolchain.hpp"
#include "kernels/generator/header.hpp"
#include "kernels/message.hpp"
#include "src/flows/model.hpp"

namespace flowgpu {
namespace {

namespace generator = kernels::generator;
namespace port = kernels::port;

generator::Generated generate(const Flow& flow, Method method, const generator::Target& target,
                              const std::string& name) {
    if (!flow.model().segments().empty())
        throw kernels::NotSpecialised(
            "the flow has continuous or registered layers, so it is not one kernel");
    return flow.model().last_chain().generate(flows::use_of(method), target, name);
}

/// The number in front of `words` in the log of ptxas, whose first entry is the kernel's.
int figure(const std::string& log, const std::string& words) {
    const std::size_t end =
        log.find(' ' + words, log.find(message("properties for ", generator::kernel_name)));
    return end == std::string::npos ? 0 : std::stoi(log.substr(log.rfind(' ', end - 1)));
}

generator::Exported function_of(Method method) {
    const std::string x = "const Real (&x)[features]";
    const std::string draw = "Real (&x)[features], std::uint64_t seed, std::int64_t first_row";
    switch (method) {
        case Method::log_prob:
            return {"log_prob",
                    "Returns the log density at x.",
                    x,
                    {{port::in, "x"}},
                    {{port::ladj, "&result"}}};
        case Method::score:
            return {"score",
                    "Returns the log density at x, and writes its gradient by x.",
                    x + ", Real (&gradient)[features]",
                    {{port::in, "x"}, {port::g_ladj, "&one"}},
                    {{port::ladj, "&result"}, {port::g_in, "gradient"}}};
        case Method::forward:
            return {"forward",
                    "Maps x to z, and returns log |det dz/dx|.",
                    x + ", Real (&z)[features]",
                    {{port::in, "x"}},
                    {{port::ladj, "&result"}, {port::out, "z"}}};
        case Method::inverse:
            return {"inverse",
                    "Maps z to x, and returns log |det dx/dz|.",
                    "const Real (&z)[features], Real (&x)[features]",
                    {{port::in, "z"}},
                    {{port::ladj, "&result"}, {port::out, "x"}}};
        default:
            return {"sample",
                    "Lane i draws row first_row + i of the seed's sequence into x. Returns its log "
                    "density.",
                    draw,
                    {},
                    {{port::ladj, "&result"}, {port::out, "x"}},
                    true};
    }
}

}  // namespace

CompiledKernel compile_kernel(const Flow& flow, Method method, int architecture) {
    if (architecture < 80)
        throw ArgumentError(message("flowgpu needs sm_80 or later, not sm_", architecture));
    const generator::Generated generated =
        generate(flow, method, generator::Target::of_architecture(architecture), "Generated");
    const std::string source = generator::kernel_source(generated);
    const kernels::cuda::Binary binary = kernels::cuda::compile(source, architecture, true);
    const generator::Footprint& footprint = generated.footprint;
    return {source,
            binary.image,
            footprint.span,
            footprint.most_warps,
            figure(binary.log, "registers"),
            figure(binary.log, "bytes stack frame"),
            figure(binary.log, "bytes spill stores"),
            footprint.shared_bytes(footprint.most_warps)};
}

std::string export_header(const Flow& flow, const std::string& name,
                          const std::vector<Method>& methods) {
    const auto is_letter = [](char c) {
        return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
    };
    if (name.empty() || !is_letter(name[0]) ||
        !std::ranges::all_of(name, [&](char c) { return is_letter(c) || (c >= '0' && c <= '9'); }))
        throw ArgumentError(message("the namespace '", name,
                                    "' must be letters, digits and _, and not start with a digit"));
    FlowOptions on_host = flow.model().options();
    on_host.device = Device::cpu();
    on_host.dtype = flow.dtype();
    const Flow copy = flow.to(on_host);
    generator::Header header{name, flow.features(), flow.context(), flow.dtype(),
                             copy.model().parameters().current()};

    std::set<Method> distinct;
    for (const Method method : methods)
        distinct.insert(method == Method::sample ? Method::sample_and_log_prob : method);
    for (const Method method : distinct) {
        generator::Exported& function = header.functions.emplace_back(function_of(method));
        if (flow.context() > 0) {
            function.parameters += ", const Real (&context)[context_size]";
            function.inputs.emplace_back(port::context, "context");
        }
        generator::Target target = generator::Target::of_architecture(90);
        target.alone = true;
        function.generated = generate(copy, method, target, generator::struct_name(function.name));
    }
    return generator::header_source(header);
}

}  // namespace flowgpu
