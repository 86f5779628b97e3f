#include "src/transforms/standalone.hpp"

#include <map>
#include <tuple>

#include "flowgpu/ops.hpp"
#include "src/compiler/loader.hpp"
#include "src/core/rows.hpp"
#include "src/core/tensor_access.hpp"

namespace flowgpu::transforms {
namespace {

using compiler::Builder;
using compiler::Gradients;
using compiler::Slot;
using compiler::Slots;

constexpr int max_parameters = 3;
enum Arrays : std::uint8_t {
    in,
    out,
    ladj,
    g_in,
    g_out,
    g_ladj,
    parameter,
    g_parameter = parameter + max_parameters
};

/// Each element of the input is a row of one feature.
void write_program(Builder& builder, const Univariate& univariate, bool inverse) {
    const int fold = builder.tiling().fold;
    const int each = univariate.parameter_count();
    const auto slots_of = [&](Slot first, std::size_t tensor) {
        int offset = 0;
        for (std::size_t i = 0; i < tensor; ++i)
            offset += static_cast<int>(univariate.shapes[i].size());
        Slots slots;
        for (int run = 0; run < fold; ++run) {
            for (int k = 0; k < univariate.shapes[tensor].size(); ++k) {
                slots.push_back(first + builder.parameter_position(fold, each, run, offset + k));
            }
        }
        return slots;
    };
    Slot parameters;
    const auto load_parameters = [&] {
        parameters = builder.allocate(fold * each);
        for (std::size_t i = 0; i < univariate.shapes.size(); ++i)
            builder.load(parameter + static_cast<int>(i), slots_of(parameters, i));
        return parameters;
    };
    const Slots x = builder.load(in, fold);
    const Slots y = compiler::run_of(builder.allocate(fold), fold);
    const Slots sums = compiler::run_of(builder.zeros(fold), fold);
    builder.apply({univariate.settings, fold, each, load_parameters, x[0], y[0], sums[0], inverse,
                   univariate.constants});
    if (!builder.recording()) {
        builder.store(out, y);
        builder.store(ladj, sums);
        return;
    }
    builder.load(g_out, builder.adjoints(y), true);
    builder.load(g_ladj, builder.adjoints(sums), true);
    builder.differentiate();
    builder.store(g_in, builder.adjoints(x));
    for (std::size_t i = 0; i < univariate.shapes.size(); ++i) {
        builder.store(g_parameter + static_cast<int>(i), slots_of(builder.adjoint(parameters), i));
    }
}

/// These programs have no weights, so each thread remembers the ones that it has used.
const kernels::Executable& executable_for(const Univariate& univariate, bool inverse,
                                          Gradients gradients, const Tensor& like) {
    constexpr std::size_t most_remembered = 256;
    const Device& device = like.device();
    const auto& [kind, size, count, flag, bound, slope] = univariate.settings;
    std::tuple key{kind,    size,      count,        flag,          bound,         slope,
                   inverse, gradients, like.dtype(), device.kind(), device.index()};
    thread_local std::map<decltype(key), std::unique_ptr<kernels::Executable>> known;
    if (const auto found = known.find(key); found != known.end()) return *found->second;

    if (known.size() == most_remembered) known.clear();
    const kernels::Usage usage{
        .dtype = like.dtype(), .gradients = gradients != Gradients::none, .foldable = true};
    const compiler::Subject subject{
        usage, gradients, [&](Builder& builder) { write_program(builder, univariate, inverse); }};
    auto executable = compiler::load_specialised(subject, {}, device).executable;
    if (executable == nullptr)
        executable = compiler::load_interpreted(subject, {}, device).executable;
    device.synchronize();  // other streams will use it
    return *(known[key] = std::move(executable));
}

Shape with_axes(Shape batch, const Shape& last) {
    for (const std::int64_t extent : last) batch.push_back(extent);
    return batch;
}

/// The rows of `tensor`, whose last axes are `last`, for each element of `batch`. Leading axes that
/// it lacks cost nothing: its rows just come round again.
kernels::Array broadcast_rows(Tensor& tensor, const Shape& batch, const Shape& last) {
    const Shape own = tensor.shape().first(tensor.rank() - last.rank());
    const Shape trailing(std::span(batch.end() - own.rank(), batch.end()));
    tensor = detail::expanded(tensor, with_axes(trailing, last));
    kernels::Array rows = detail::input_rows(tensor, last.rank());
    if (trailing.size() != batch.size()) rows.period = trailing.size();
    return rows;
}

/// `inputs` is the input, then the parameters. Each is replaced by what the launch reads.
kernels::Launch make_launch(const Univariate& univariate, const Shape& batch,
                            std::vector<Tensor>& inputs) {
    kernels::Launch launch{.rows = batch.size()};
    launch.arrays[in] = broadcast_rows(inputs[0], batch, {});
    for (std::size_t i = 0; i < univariate.shapes.size(); ++i)
        launch.arrays[parameter + i] = broadcast_rows(inputs[i + 1], batch, univariate.shapes[i]);
    return launch;
}

std::vector<Tensor> pull_back(const Univariate& univariate, bool inverse, const Shape& batch,
                              const Pullback& pull) {
    const Tensor& like = pull.inputs[0];
    std::vector<Tensor> inputs = pull.inputs;
    std::vector<Tensor> cotangents = pull.cotangents;
    kernels::Launch launch = make_launch(univariate, batch, inputs);
    launch.arrays[g_out] = detail::input_rows(cotangents[0], 0);
    launch.arrays[g_ladj] = detail::input_rows(cotangents[1], 0);
    std::vector<Tensor> gradients(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
        if (!pull.needed[i]) continue;
        const Shape last = i == 0 ? Shape{} : univariate.shapes[i - 1];
        gradients[i] = Tensor::empty(with_axes(batch, last), like.dtype(), like.device());
        launch.arrays[i == 0 ? std::size_t{g_in} : g_parameter + i - 1] = {
            gradients[i].mutable_bytes(), last.size()};
    }
    executable_for(univariate, inverse, Gradients::inputs, like).run(launch, like.device());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
        if (pull.needed[i]) gradients[i] = sum_to(gradients[i], pull.inputs[i].shape());
    }
    return gradients;
}

}  // namespace

Mapped apply_standalone(const Univariate& univariate, const std::vector<Tensor>& parameters,
                        const Tensor& input, bool inverse) {
    detail::require_like("the input", input, input.dtype(), input.device());
    Shape batch = input.shape();
    std::vector<Tensor> inputs{input};
    for (std::size_t i = 0; i < parameters.size(); ++i) {
        detail::require_like("a parameter", parameters[i], input.dtype(), input.device());
        batch = broadcast_shapes(
            batch, parameters[i].shape().first(parameters[i].rank() - univariate.shapes[i].rank()));
        inputs.push_back(parameters[i]);
    }
    std::vector<Tensor> results{Tensor::empty(batch, input.dtype(), input.device()),
                                Tensor::empty(batch, input.dtype(), input.device())};
    std::vector<Tensor> rows = inputs;
    kernels::Launch launch = make_launch(univariate, batch, rows);
    launch.arrays[out] = {results[0].mutable_bytes(), 1};
    launch.arrays[ladj] = {results[1].mutable_bytes(), 1};
    executable_for(univariate, inverse, Gradients::none, input).run(launch, input.device());
    results = record(
        std::move(results), std::move(inputs),
        [=](const Pullback& pull) { return pull_back(univariate, inverse, batch, pull); },
        "a fused bijection");
    return {results[0], results[1]};
}

}  // namespace flowgpu::transforms
