#include "src/ode/network_field.hpp"

#include <numbers>

#include "kernels/message.hpp"

namespace flowgpu::ode {

using kernels::Activation;
using nn::filled;
using nn::Matrix;
using nn::product;
using nn::submatrix;

NetworkField::NetworkField(nn::Parameters& parameters, const std::string& name,
                           FieldOptions options)
    : options_(std::move(options)),
      network_(nn::make_mlp(parameters, name + ".ode",
                            2 * options_.frequencies + options_.features + options_.context,
                            options_.features, options_.network)),
      frequencies_(parameters.constant(
          name + ".freqs", {options_.frequencies},
          [](std::int64_t i) { return static_cast<double>(i + 1) * std::numbers::pi; })),
      probe_weight_(parameters.fixed({1.0 / options_.trace.probes})),
      constants_(nn::NormalizationConstants::declare(parameters, network_)) {
    const bool plain = !options_.network.residual && !options_.network.normalize;
    if (options_.trace.exact && network_.size() <= 3 && (plain || network_.size() == 1))
        declare_closed_form(parameters, name + ".ode");
}

/// With X the columns of the first matrix that read x, and d the activations' derivatives:
///     no hidden layer:    trace = tr X
///     one:                trace = diag(X W2) . d1
///     two:                trace = d2' (W2 o (X W3)') d1
void NetworkField::declare_closed_form(nn::Parameters& parameters, const std::string& name) {
    const std::size_t hidden = network_.size() - 1;
    std::vector<std::string> weights;
    for (std::size_t i = 0; i <= hidden; ++i)
        weights.push_back(message(name, '.', 2 * i, ".weight"));
    const int rows = hidden == 2 ? network_[1].matrix.outputs : 1;
    const int columns = hidden == 0 ? 1 : network_[0].matrix.outputs;
    const nn::Block block = parameters.derived(
        weights, std::int64_t{rows} * columns,
        [first = 2 * options_.frequencies,
         features = options_.features](const std::vector<Tensor>& w) {
            const Tensor reads_x = slice(w[0], 1, first, first + features);
            if (w.size() == 1)
                return sum(reads_x * eye(features, reads_x.dtype(), reads_x.device()));
            return w.size() == 2 ? sum(reads_x * transpose(w[1]), 1)
                                 : w[1] * transpose(matmul(reads_x, w[2]));
        });
    closed_form_ = hidden == 0 ? Matrix{1, 0, {}, [=](int) { return block[0]; }}
                               : Matrix{rows,
                                        columns,
                                        [=](int row, int column) {
                                            return block[std::int64_t{row} * columns + column];
                                        },
                                        {}};
}

NetworkField::Outputs NetworkField::emit(compiler::Builder& builder, const Inputs& inputs,
                                         bool with_trace,
                                         const std::function<void(Slot)>& on_velocity) const {
    const int count = options_.frequencies;
    const Slot buffer = builder.allocate(network_[0].matrix.inputs);
    if (count > 0) {
        const Slot angles = product(
            builder, {count, 1, [block = frequencies_](int i, int) { return block[i]; }, {}, false},
            inputs.time);
        builder.activate(Activation::cosine, count, angles, buffer);
        builder.activate(Activation::sine, count, angles, buffer + count);
    }
    builder.gather(compiler::join(inputs.x, inputs.context), buffer + 2 * count);
    const Slot sums = product(builder, network_[0].matrix, buffer);
    std::optional<nn::Linearized> hidden;
    if (network_.size() > 1) hidden.emplace(builder, network_, sums, with_trace, constants_);
    const Slot velocity =
        hidden ? product(builder, network_.back().matrix, hidden->hidden()) : sums;
    if (on_velocity) on_velocity(velocity);
    return {velocity,
            with_trace ? emit_trace(builder, hidden ? &*hidden : nullptr, inputs) : Slot{}};
}

Matrix NetworkField::reads_x() const {
    const Matrix& first = network_.front().matrix;
    return submatrix(first, 0, first.outputs, 2 * options_.frequencies, options_.features);
}

int NetworkField::projection_size() const {
    if (options_.trace.exact || options_.trace.probes > 1 || network_.size() == 1) return 0;
    return network_.front().matrix.outputs + network_.back().matrix.inputs;
}

void NetworkField::project_probes(compiler::Builder& builder, Slot probes, Slot projections) const {
    if (projection_size() == 0) return;
    builder.product(reads_x(), probes, projections);
    builder.product(network_.back().matrix.transposed(), probes, projections + reads_x().outputs);
}

Slot NetworkField::emit_trace(compiler::Builder& builder, const nn::Linearized* hidden,
                              const Inputs& inputs) const {
    const int features = options_.features;
    if (closed_form_) {
        const Slot inner =
            product(builder, *closed_form_, hidden == nullptr ? Slot{} : hidden->slopes(0));
        if (network_.size() < 3) return inner;
        return product(builder, filled(1, closed_form_->outputs, kernels::one_source),
                       builder.multiply(closed_form_->outputs, hidden->slopes(1), inner));
    }
    const Matrix& first = network_.front().matrix;
    const Matrix& last = network_.back().matrix;
    // The gradient of the parameters must go through the projections, so it does not take them as
    // given.
    if (projection_size() > 0 && builder.gradients() != compiler::Gradients::all) {
        const Slot terms = builder.multiply(last.inputs, hidden->push(inputs.projections),
                                            inputs.projections + first.outputs);
        return product(builder, filled(1, last.inputs, kernels::one_source), terms);
    }
    Slot sum;
    if (options_.trace.exact) {  // tangent i starts as a column of the first matrix, and ends in a
                                 // row of the last
        const Slot one =
            product(builder, {1, 0, {}, [](int) { return kernels::one_source; }, false}, {});
        for (int i = 0; i < features; ++i) {
            const Slot tangent =
                hidden->push(product(builder, submatrix(reads_x(), 0, first.outputs, i, 1), one));
            sum = product(builder, submatrix(last, i, 1, 0, last.inputs), tangent, sum);
        }
        return sum;
    }
    for (int i = 0; i < options_.trace.probes; ++i) {
        const Slot probe = inputs.probes + i * features;
        Slot tangent = product(builder, reads_x(), probe);
        if (hidden != nullptr)
            tangent = product(builder, submatrix(last, 0, features, 0, last.inputs),
                              hidden->push(tangent));
        sum = builder.multiply(features, probe, tangent, sum);
    }
    return product(builder, filled(1, features, probe_weight_[0]), sum);
}

}  // namespace flowgpu::ode
