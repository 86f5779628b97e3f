#include "src/compiler/cpu_twin.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "src/compiler/compile.hpp"

namespace flowgpu::compiler {
namespace {

/// So few rows are not worth starting threads for.
Device host() { return Device::cpu(1); }

Tensor on_host(const Tensor& weights, DType dtype) {
    return weights.defined() ? weights.detach().to(host()).to(dtype)
                             : Tensor::zeros({0}, dtype, host());
}

/// Which extras some product has among its weights, as opposed to its biases.
std::vector<bool> multiplied_extras(const kernels::Program& program, std::int64_t extras) {
    std::vector<bool> multiplied(extras);
    for (const kernels::Op& op : program.ops) {
        if (op.code != kernels::Code::product) continue;
        const std::span sources = program.packings[op.narrow ? 1 : 0].weights;
        for (const kernels::Panel& panel :
             std::span(program.panels).subspan(op.product.first_panel, op.product.panels)) {
            const int biases = packed_size(program.tiling, panel.count, 0);
            const int size = packed_size(program.tiling, panel.count, panel.depth);
            for (const kernels::Source source :
                 sources.subspan(panel.data + biases, size - biases)) {
                if (source < 0) multiplied[~source] = true;
            }
        }
    }
    return multiplied;
}

kernels::Program compile_for_host(const Subject& subject, Gradients gradients) {
    kernels::Usage usage = subject.usage;
    usage.few_rows = false;
    usage.gradients = gradients != Gradients::none;
    return compile(usage, gradients, host(), subject.write);
}

}  // namespace

CpuTwin::CpuTwin(const Subject& subject, std::uint64_t seed)
    : program_(compile_for_host(subject, subject.gradients)),
      parameters_(on_host(subject.parameters, subject.usage.dtype)),
      extras_(on_host(subject.extras, subject.usage.dtype)),
      harness_{nullptr, Signature::of(program_), subject.usage.dtype, host(), seed} {
    if (subject.gradients == Gradients::all) {
        harness_.parameters = parameters_.size();
        harness_.extras = extras_.size();
    }
    if (program_.solver && program_.solver->backward) {
        forward_solve_ = kernels::cpu_backend().load(compile_for_host(subject, Gradients::none),
                                                     {.dtype = harness_.dtype}, host());
    }
    load(program_, parameters_, extras_);
}

double CpuTwin::bound() const {
    for (const kernels::Op& op : program_.ops) {
        if (op.code == kernels::Code::bijection && op.bijection.settings.bound > 0)
            return op.bijection.settings.bound;
    }
    return 1;
}

bool CpuTwin::has_finite_weights() const {
    const auto finite = [](double value) { return std::isfinite(value); };
    return std::ranges::all_of(parameters_.to_vector(), finite) &&
           std::ranges::all_of(extras_.to_vector(), finite);
}

void CpuTwin::nudge(Nudges& nudges) {
    // Saturated parameters and flat bins swallow the other nudges, but not the roundings of knots.
    kernels::Program program = program_;
    for (kernels::Op& op : program.ops) {
        if (op.code == kernels::Code::bijection || op.code == kernels::Code::bijection_backward)
            op.bijection.settings.bound = nudges.bound(op.bijection.settings.bound);
    }
    std::vector<double> parameters = parameters_.to_vector();
    for (double& value : parameters) value = nudges.weight(value);
    std::vector<double> extras = extras_.to_vector();
    const std::vector<bool> multiplied = multiplied_extras(program, extras_.size());
    // The first is the zero of masks, which must stay.
    for (std::size_t i = 1; i < extras.size(); ++i)
        extras[i] = multiplied[i] ? nudges.weight(extras[i]) : nudges.constant(extras[i]);
    load(std::move(program), Tensor::from(parameters, parameters_.shape(), harness_.dtype, host()),
         Tensor::from(extras, extras_.shape(), harness_.dtype, host()));
}

Arrays CpuTwin::with_trajectories(Arrays inputs, std::int64_t rows) const {
    if (forward_solve_ == nullptr) return inputs;
    using enum kernels::port::Port;
    const std::int64_t width =
        kernels::Solver::trajectory_size(static_cast<int>(inputs.at(in).width));
    const Harness forward{
        forward_solve_.get(), {{}, {{trajectory, width}}}, harness_.dtype, host(), harness_.seed};
    Table trajectories = forward.run(inputs, 0, rows).front();
    inputs[trajectory] = std::move(trajectories);
    return inputs;
}

void CpuTwin::load(kernels::Program program, const Tensor& parameters, const Tensor& extras) {
    executable_ =
        kernels::cpu_backend().load(std::move(program), {.dtype = harness_.dtype}, host());
    harness_.executable = executable_.get();
    // Asking for `mutable_bytes` would tell a flow on the CPU that its parameters have changed.
    const kernels::Weights weights{const_cast<void*>(parameters.bytes()),
                                   const_cast<void*>(extras.bytes())};
    executable_->pack(weights, host());
    if (forward_solve_ != nullptr) forward_solve_->pack(weights, host());
}

}  // namespace flowgpu::compiler
