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

/// The other extras, such as the mean of the data, reach their bijections with all their bits.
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

double first_bound(const kernels::Program& program) {
    for (const kernels::Op& op : program.ops) {
        if (op.code == kernels::Code::bijection && op.bijection.settings.bound > 0)
            return op.bijection.settings.bound;
    }
    return 1;
}

}  // namespace

CpuTwin::CpuTwin(const Subject& subject)
    : parameters_(on_host(subject.parameters, subject.usage.dtype)),
      extras_(on_host(subject.extras, subject.usage.dtype)) {
    const kernels::Backend& backend = kernels::cpu_backend();
    kernels::Usage usage = subject.usage;
    usage.few_rows = false;
    kernels::Program program = compile(usage, subject.gradients, host(), subject.write);
    multiplied_ = multiplied_extras(program, extras_.size());
    solver_ = program.solver;
    bound_ = first_bound(program);
    harness_ = {nullptr, Signature::of(program), usage.dtype, host()};
    if (subject.gradients == Gradients::all) {
        harness_.parameters = parameters_.size();
        harness_.extras = extras_.size();
    }
    executable_ = backend.load(std::move(program), usage, host());
    harness_.executable = executable_.get();
    if (solver_ && solver_->backward) {
        usage.gradients = false;
        forward_solve_ =
            backend.load(compile(usage, Gradients::none, host(), subject.write), usage, host());
    }
    pack(parameters_, extras_);
}

bool CpuTwin::has_finite_weights() const {
    const auto finite = [](double value) { return std::isfinite(value); };
    return std::ranges::all_of(parameters_.to_vector(), finite) &&
           std::ranges::all_of(extras_.to_vector(), finite);
}

void CpuTwin::nudge_weights(Nudges& nudges, const Precision& precision) {
    std::vector<double> parameters = parameters_.to_vector();
    for (double& value : parameters)
        value = nudges(value, precision.product_nudge, precision.nudge);
    std::vector<double> extras = extras_.to_vector();
    for (std::size_t i = 0; i < extras.size(); ++i)
        extras[i] =
            nudges(extras[i], multiplied_[i] ? precision.product_nudge : precision.nudge, 0);
    pack(Tensor::from(parameters, parameters_.shape(), harness_.dtype, host()),
         Tensor::from(extras, extras_.shape(), harness_.dtype, host()));
}

Arrays CpuTwin::with_trajectories(Arrays inputs, std::int64_t rows) const {
    if (forward_solve_ == nullptr) return inputs;
    using enum kernels::port::Port;
    const std::int64_t width =
        kernels::Solver::trajectory_size(static_cast<int>(inputs.at(in).width));
    const Harness forward{
        forward_solve_.get(), {{}, {{trajectory, width}}}, harness_.dtype, host()};
    Table trajectories = forward.run(inputs, 0, rows).front();
    inputs[trajectory] = std::move(trajectories);
    return inputs;
}

void CpuTwin::pack(const Tensor& parameters, const Tensor& extras) {
    // Asking for `mutable_bytes` would tell a flow on the CPU that its parameters have changed.
    const kernels::Weights weights{const_cast<void*>(parameters.bytes()),
                                   const_cast<void*>(extras.bytes())};
    executable_->pack(weights, host());
    if (forward_solve_ != nullptr) forward_solve_->pack(weights, host());
}

}  // namespace flowgpu::compiler
