#include "src/nn/linearized.hpp"

namespace flowgpu::nn {

using compiler::Slot;

Matrix submatrix(const Matrix& matrix, int first_row, int rows, int first_column, int columns) {
    return {rows,
            columns,
            [=, whole = matrix.weight](int row, int column) {
                return whole(first_row + row, first_column + column);
            },
            {},
            matrix.trainable};
}

Matrix filled(int outputs, int inputs, Source weight) {
    return {outputs, inputs, [=](int, int) { return weight; }, {}, false};
}

Slot product(compiler::Builder& builder, const Matrix& matrix, Slot in, Slot addend) {
    const Slot out = builder.allocate(matrix.outputs);
    builder.product(matrix, in, out, addend);
    return out;
}

NormalizationConstants NormalizationConstants::declare(Parameters& parameters,
                                                       const Network& network) {
    std::vector<double> values;
    for (const Stage& stage : network)
        values.insert(values.end(), {-1.0 / stage.matrix.outputs,
                                     1.0 / std::max(1, stage.matrix.outputs - 1), 1e-5});
    return {parameters.fixed(values)};
}

Linearized::Linearized(compiler::Builder& builder, const Network& network, Slot sums,
                       bool with_tangents, NormalizationConstants constants)
    : builder_(&builder), network_(&network), constants_(constants), steps_(network.size() - 1) {
    Slot skip;
    for (int s = 0; s < std::ssize(steps_); ++s) {
        const Stage& stage = network[s];
        const int width = stage.matrix.outputs;
        if (s > 0) sums = product(builder, stage.matrix, hidden_, stage.adds_skip ? skip : Slot{});
        skip = std::exchange(hidden_, sums);
        if (stage.activation != Activation::none) {
            if (builder.recording()) hidden_ = builder.allocate(width);
            if (with_tangents) steps_[s].slopes = builder.allocate(width);
            builder.activate(stage.activation, width, sums, hidden_, steps_[s].slopes);
        }
        if (stage.normalize) hidden_ = normalize(s, hidden_, with_tangents);
    }
}

Slot Linearized::push(Slot tangent) const {
    Slot skip;
    for (int s = 0; s < std::ssize(steps_); ++s) {
        const Stage& stage = (*network_)[s];
        const Step& step = steps_[s];
        const int width = stage.matrix.outputs;
        if (s > 0) {
            const Slot sums =
                product(*builder_, submatrix(stage.matrix, 0, width, 0, stage.matrix.inputs),
                        tangent, stage.adds_skip ? skip : Slot{});
            skip = std::exchange(tangent, sums);
        }
        if (step.slopes) tangent = builder_->multiply(width, step.slopes, tangent);
        if (!stage.normalize) continue;
        // The variance changes by twice the covariance of the centred value and its tangent.
        const Slot centred = centre(s, tangent);
        const Slot half_change = covariance(s, step.centred, centred, false);
        const Slot scale_change = builder_->multiply(
            1, step.scale_slope, half_change, builder_->multiply(1, step.scale_slope, half_change));
        tangent =
            builder_->multiply(width, centred, step.scale,
                               builder_->multiply(width, step.centred, spread(s, scale_change)));
    }
    return tangent;
}

Slot Linearized::normalize(int stage, Slot in, bool with_tangents) {
    Step& step = steps_[stage];
    step.centred = centre(stage, in);
    const Slot scale = builder_->allocate(1);
    if (with_tangents) step.scale_slope = builder_->allocate(1);
    builder_->activate(Activation::inverse_root, 1,
                       covariance(stage, step.centred, step.centred, true), scale,
                       step.scale_slope);
    step.scale = spread(stage, scale);
    return builder_->multiply((*network_)[stage].matrix.outputs, step.centred, step.scale);
}

Slot Linearized::centre(int stage, Slot in) const {
    const int width = (*network_)[stage].matrix.outputs;
    return product(*builder_, filled(width, 1, kernels::one_source),
                   product(*builder_, filled(1, width, constants_.values[3 * stage]), in), in);
}

Slot Linearized::spread(int stage, Slot one) const {
    return product(*builder_, filled((*network_)[stage].matrix.outputs, 1, kernels::one_source),
                   one);
}

Slot Linearized::covariance(int stage, Slot a, Slot b, bool regularized) const {
    const int width = (*network_)[stage].matrix.outputs;
    Matrix mean = filled(1, width, constants_.values[3 * stage + 1]);
    if (regularized)
        mean.bias = [epsilon = constants_.values[3 * stage + 2]](int) { return epsilon; };
    return product(*builder_, mean, builder_->multiply(width, a, b));
}

}  // namespace flowgpu::nn
