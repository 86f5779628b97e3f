#include "src/compiler/harness.hpp"

#include <algorithm>
#include <limits>

namespace flowgpu::compiler {
namespace {

/// A solver moves its rows itself, so its program has no transfers.
Signature signature_of(const kernels::Solver& solver) {
    using enum kernels::port::Port;
    const bool with_trace = solver.trace != kernels::none;
    Signature signature{{{in, solver.features}}, {{solver.backward ? g_in : out, solver.features}}};
    if (solver.context_size > 0) signature.inputs.push_back({context, solver.context_size});
    if (!solver.backward) {
        if (with_trace) signature.outputs.push_back({ladj, 1});
        return signature;
    }
    signature.inputs.push_back({g_out, solver.features, true});
    if (with_trace) signature.inputs.push_back({g_ladj, 1, true});
    if (solver.context_size > 0) signature.outputs.push_back({g_context, solver.context_size});
    return signature;
}

}  // namespace

Signature Signature::of(const kernels::Program& program) {
    if (program.solver) return signature_of(*program.solver);
    Signature signature;
    for (const kernels::Op& op : program.ops) {
        if (op.code != kernels::Code::load && op.code != kernels::Code::store) continue;
        std::vector<Port>& ports =
            op.code == kernels::Code::load ? signature.inputs : signature.outputs;
        if (std::ranges::count(ports, op.transfer.array, &Port::array) == 0)
            ports.push_back({op.transfer.array, op.transfer.count, op.transfer.cotangent});
    }
    return signature;
}

Tables Harness::run(const Arrays& inputs, std::int64_t first, std::int64_t rows) const {
    kernels::Launch launch{.rows = rows, .seed = seed, .first_row = first};
    std::vector<Tensor> held;
    for (const auto& [array, table] : inputs) {
        const auto begin = table.values.begin() + first * table.width;
        held.push_back(
            Tensor::from({begin, begin + rows * table.width}, {rows, table.width}, dtype, device));
        launch.arrays[array] = {held.back().mutable_bytes(), table.width};
    }
    std::vector<Tensor> outputs;
    for (const Signature::Port& port : signature.outputs) {
        outputs.push_back(Tensor::full({rows, port.width}, std::numeric_limits<double>::quiet_NaN(),
                                       dtype, device));
        launch.arrays[port.array] = {outputs.back().mutable_bytes(), port.width};
    }
    std::vector<Tensor> sums;
    if (extras > 0) {
        sums = {Tensor::zeros({parameters}, dtype, device), Tensor::zeros({extras}, dtype, device)};
        launch.gradients = {sums[0].mutable_bytes(), sums[1].mutable_bytes()};
    }
    executable->run(launch, device);

    Tables results;
    for (const Tensor& output : outputs) results.push_back(Table::of_rows(output));
    for (const Tensor& sum : sums) results.push_back(Table::of_sums(sum));
    return results;
}

}  // namespace flowgpu::compiler
