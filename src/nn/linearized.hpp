#pragma once

#include "src/compiler/builder.hpp"
#include "src/nn/network.hpp"

namespace flowgpu::nn {

/// Rows [first_row, first_row + rows) and the like columns of a matrix, without its bias.
Matrix submatrix(const Matrix& matrix, int first_row, int rows, int first_column, int columns);
/// A matrix whose weights are all the same constant.
Matrix filled(int outputs, int inputs, Source weight);

/// matrix in + addend, in a new buffer.
compiler::Slot product(compiler::Builder& builder, const Matrix& matrix, compiler::Slot in,
                       compiler::Slot addend = {});

/// The constants that layer normalisation needs when it is written with products.
struct NormalizationConstants {
    Block values;  ///< for each stage: -1 / width, 1 / (width - 1), and epsilon

    static NormalizationConstants declare(Parameters& parameters, const Network& network);
};

/// The hidden layers of an unmasked network in a program, with what it takes to push tangents
/// through them. Everything is written with operations that have adjoints, so a Jacobian that is
/// computed this way can itself be differentiated.
class Linearized {
public:
    /// `sums` is the first stage's result, before its activation.
    Linearized(compiler::Builder& builder, const Network& network, compiler::Slot sums,
               bool with_tangents, NormalizationConstants constants = {});

    /// The input of the last stage.
    [[nodiscard]] compiler::Slot hidden() const { return hidden_; }
    /// The derivatives of a stage's activation.
    [[nodiscard]] compiler::Slot slopes(int stage) const { return steps_[stage].slopes; }
    /// The tangent of `hidden`, from that of `sums`.
    [[nodiscard]] compiler::Slot push(compiler::Slot tangent) const;

private:
    struct Step {
        compiler::Slot slopes;
        compiler::Slot centred, scale, scale_slope;  ///< of a normalisation
    };

    [[nodiscard]] compiler::Slot normalize(int stage, compiler::Slot in, bool with_tangents);
    [[nodiscard]] compiler::Slot centre(int stage, compiler::Slot in) const;
    [[nodiscard]] compiler::Slot spread(int stage, compiler::Slot one) const;
    /// sum(a b) / (width - 1), plus epsilon if `regularized`.
    [[nodiscard]] compiler::Slot covariance(int stage, compiler::Slot a, compiler::Slot b,
                                            bool regularized) const;

    compiler::Builder* builder_;
    const Network* network_;
    NormalizationConstants constants_;
    std::vector<Step> steps_;
    compiler::Slot hidden_;
};

}  // namespace flowgpu::nn
