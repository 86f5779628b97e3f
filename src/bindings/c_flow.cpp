// The C interface: making and evaluating flows.

#include <array>

#include "kernels/message.hpp"
#include "src/bindings/c_support.hpp"

using namespace flowgpu;
using bindings::Arrays;
using bindings::guarded;
using bindings::required;

namespace {

FlowOptions flow_options(const flowgpu_options* given) {
    const flowgpu_options chosen = given == nullptr ? flowgpu_options{} : *given;
    if (chosen.precision < FLOWGPU_AS_SAVED || chosen.precision > FLOWGPU_MIXED)
        throw ArgumentError(message("there is no precision ", chosen.precision));
    constexpr std::array names{"", "float32", "float64", "mixed"};
    FlowOptions options = FlowOptions::parse(chosen.device == nullptr ? "cpu" : chosen.device,
                                             names[chosen.precision], chosen.threads);
    options.seed = chosen.seed;
    options.tf32 = chosen.tf32 != 0;
    return options;
}

template <class Make>
flowgpu_status make_handle(flowgpu_flow** flow, Make make) {
    return guarded([&] {
        *required(flow, "the place for the flow") = nullptr;
        *flow = new flowgpu_flow{make()};
    });
}

/// Runs `body(flow, arrays)`, and then brings staged results home.
template <class Body>
flowgpu_status evaluate(const flowgpu_flow* flow, std::int64_t rows, const flowgpu_call* call,
                        Body body) {
    return guarded([&] {
        Arrays arrays(flow, rows, call);
        body(arrays.flow(), arrays);
        arrays.finish();
    });
}

Mapped run_task(const Flow& flow, flowgpu_task task, const Tensor& in, const Tensor& context,
                std::int64_t rows, const flowgpu_call& call) {
    switch (task) {
        case FLOWGPU_LOG_PROB: return {{}, flow.log_prob(in, context)};
        case FLOWGPU_FORWARD: return flow.forward(in, context);
        case FLOWGPU_INVERSE: return flow.inverse(in, context);
        case FLOWGPU_SAMPLE: {
            const std::int64_t contexts = flow.context() > 0 && context.defined()
                                              ? std::max<std::int64_t>(context.shape()[0], 1)
                                              : 1;
            const Samples draws = flow.rsample_and_log_prob(rows / contexts, context, call.seed);
            return {reshape(draws.x, {rows, flow.features()}), reshape(draws.log_prob, {rows})};
        }
    }
    throw ArgumentError(message("there is no task ", static_cast<int>(task)));
}

}  // namespace

const char* flowgpu_version() { return FLOWGPU_VERSION; }

flowgpu_status flowgpu_load(const char* path, const char* weights, const flowgpu_options* options,
                            flowgpu_flow** flow) {
    return make_handle(flow, [&] {
        return Flow::load(required(path, "the path"), weights == nullptr ? "" : weights,
                          flow_options(options));
    });
}

flowgpu_status flowgpu_from_json(const char* definition, const flowgpu_options* options,
                                 flowgpu_flow** flow) {
    return make_handle(flow, [&] {
        return Flow::from_json(required(definition, "the definition"), flow_options(options));
    });
}

flowgpu_status flowgpu_save(const flowgpu_flow* flow, const char* path) {
    return guarded([&] { required(flow, "the flow")->flow.save(required(path, "the path")); });
}

void flowgpu_free(flowgpu_flow* flow) { delete flow; }

int flowgpu_features(const flowgpu_flow* flow) {
    return flow == nullptr ? 0 : flow->flow.features();
}
int flowgpu_context(const flowgpu_flow* flow) { return flow == nullptr ? 0 : flow->flow.context(); }
int flowgpu_element_size(const flowgpu_flow* flow) {
    return flow == nullptr ? 0 : static_cast<int>(size_of(flow->flow.dtype()));
}
int64_t flowgpu_parameter_count(const flowgpu_flow* flow) {
    return flow == nullptr ? 0 : flow->flow.parameters().size();
}

flowgpu_status flowgpu_get_parameters(const flowgpu_flow* flow, void* parameters) {
    return evaluate(flow, 0, nullptr, [&](const Flow& f, Arrays& a) {
        a.write(required(parameters, "parameters"), a.parameters()).copy_from(f.parameters());
    });
}

flowgpu_status flowgpu_set_parameters(flowgpu_flow* flow, const void* parameters) {
    return evaluate(flow, 0, nullptr, [&](const Flow& f, Arrays& a) {
        f.parameters().copy_from(a.read(required(parameters, "parameters"), a.parameters()));
    });
}

flowgpu_status flowgpu_workspace_bytes(const flowgpu_flow* flow, size_t* bytes) {
    return guarded([&] { *required(bytes, "bytes") = required(flow, "the flow")->flow.prepare(); });
}

flowgpu_status flowgpu_prepare(const flowgpu_flow* flow, int methods, size_t* bytes) {
    static_assert(FLOWGPU_METHOD_SAMPLE_AND_LOG_PROB ==
                  1 << static_cast<int>(Method::sample_and_log_prob));
    return guarded([&] {
        if (methods < 0 || methods >= 2 * FLOWGPU_METHOD_SAMPLE_AND_LOG_PROB)
            throw ArgumentError(message(methods, " is not made of flowgpu_method's values"));
        std::vector<Method> chosen;
        for (int bit = 0; methods >> bit != 0; ++bit) {
            if ((methods >> bit & 1) != 0) chosen.push_back(static_cast<Method>(bit));
        }
        const std::size_t needed = required(flow, "the flow")->flow.prepare(chosen);
        if (bytes != nullptr) *bytes = needed;
    });
}

flowgpu_status flowgpu_log_prob(const flowgpu_flow* flow, int64_t rows, const void* x,
                                const void* context, void* log_prob, const flowgpu_call* call) {
    return evaluate(flow, rows, call, [&](const Flow& f, Arrays& a) {
        f.log_prob_into(a.write(log_prob, a.scalars()), a.read(x, a.input()),
                        a.read(context, a.context()));
    });
}

flowgpu_status flowgpu_score(const flowgpu_flow* flow, int64_t rows, const void* x,
                             const void* context, void* log_prob, void* gradient,
                             const flowgpu_call* call) {
    return evaluate(flow, rows, call, [&](const Flow& f, Arrays& a) {
        f.score_into(a.write(log_prob, a.scalars()), a.write(gradient, a.output()),
                     a.read(x, a.input()), a.read(context, a.context()));
    });
}

flowgpu_status flowgpu_forward(const flowgpu_flow* flow, int64_t rows, const void* x,
                               const void* context, void* z, void* ladj, const flowgpu_call* call) {
    return evaluate(flow, rows, call, [&](const Flow& f, Arrays& a) {
        f.forward_into(a.write(z, a.output()), a.write(ladj, a.scalars()), a.read(x, a.input()),
                       a.read(context, a.context()));
    });
}

flowgpu_status flowgpu_inverse(const flowgpu_flow* flow, int64_t rows, const void* z,
                               const void* context, void* x, void* ladj, const flowgpu_call* call) {
    return evaluate(flow, rows, call, [&](const Flow& f, Arrays& a) {
        f.inverse_into(a.write(x, a.output()), a.write(ladj, a.scalars()), a.read(z, a.input()),
                       a.read(context, a.context()));
    });
}

flowgpu_status flowgpu_sample(const flowgpu_flow* flow, int64_t rows, const void* context, void* x,
                              void* log_prob, const flowgpu_call* call) {
    return evaluate(flow, rows, call, [&](const Flow& f, Arrays& a) {
        if (rows == 0) return;
        f.sample_into(a.write(required(x, "x"), a.output()), a.write(log_prob, a.scalars()),
                      a.read(context, a.context()), a.call().seed);
    });
}

flowgpu_status flowgpu_gradients(const flowgpu_flow* flow, flowgpu_task task, int64_t rows,
                                 const void* input, const void* context, const void* g_output,
                                 const void* g_scalar, void* g_input, void* g_context,
                                 void* g_parameters, const flowgpu_call* call) {
    return evaluate(flow, rows, call, [&](const Flow& f, Arrays& a) {
        const GradMode recording(true);
        const Tensor in = a.read(input, a.input()).with_grad();
        const Tensor condition = a.read(context, a.context()).with_grad();
        const Mapped results = run_task(f, task, in, condition, rows, a.call());
        std::vector<Tensor> leaves;
        std::vector<Tensor> targets;
        for (const auto& [leaf, target] :
             {std::pair{in, a.write(g_input, a.input())},
              {condition, a.write(g_context, a.context())},
              {f.parameters(), a.write(g_parameters, a.parameters())}}) {
            if (!target.defined()) continue;
            leaves.push_back(leaf);
            targets.push_back(target);
        }
        const std::vector<Tensor> gradients =
            grad({results.value, results.ladj}, leaves,
                 {{a.read(g_output, a.output()), a.read(g_scalar, a.scalars())}});
        for (std::size_t i = 0; i < targets.size(); ++i) targets[i].copy_from(gradients[i]);
    });
}
