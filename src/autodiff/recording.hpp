#pragma once

// What the operations share.

#include "flowgpu/error.hpp"
#include "flowgpu/ops.hpp"
#include "kernels/message.hpp"
#include "src/core/tensor_access.hpp"

namespace flowgpu::detail {

inline bool is_recorded(const Tensor& tensor) {
    return tensor.requires_grad() && GradMode::enabled();
}

/// Records an operation of one input, whose gradient is `rule(cotangent, input)`.
template <class Rule>
Tensor record_unary(Tensor out, const Tensor& in, const Rule& rule) {
    if (!is_recorded(in)) return out;
    return record({std::move(out)}, {in}, [rule](const Pullback& pull) {
        return std::vector<Tensor>{rule(pull.cotangents[0], pull.inputs[0])};
    })[0];
}

/// An axis from 0, of which there are `rank`.
inline int checked_axis(int axis, int rank) {
    if (axis < -rank || axis >= rank)
        throw ShapeError(message("there is no axis ", axis, " among ", rank));
    return axis < 0 ? axis + rank : axis;
}

inline kernels::Axis axis_of(const Shape& shape, int axis) {
    return {shape.first(axis).size(), shape[axis],
            Shape(std::span(shape.begin() + axis + 1, shape.end())).size()};
}

inline Shape with_extent(Shape shape, int axis, std::int64_t extent) {
    shape[axis] = extent;
    return shape;
}

/// Reduces an axis to length 1, off the tape.
Tensor reduce(kernels::Reduce::Kind kind, const Tensor& x, int axis);

/// a + b, where -inf wins over NaN.
Tensor add_log_densities(const Tensor& a, const Tensor& b);
/// a b + c.
Tensor multiply_add(const Value& a, const Value& b, const Value& c);
Tensor activate(kernels::Activation activation, const Tensor& x);

/// exp(A - A') of each square matrix, computed in float64.
Tensor rotation_of(const Tensor& generator);

/// Tells which tensors on the tape a function reads without their being its arguments. Make one,
/// and then call the function.
class Captures {
public:
    Captures();

    /// The tensors from before that `outputs` were computed from directly.
    [[nodiscard]] std::vector<Tensor> of(const std::vector<Tensor>& outputs) const;
    /// Like grad, but the tensors from before count as independent of each other.
    [[nodiscard]] std::vector<Tensor> grad(const std::vector<Tensor>& outputs,
                                           const std::vector<Tensor>& inputs,
                                           const GradOptions& options = {}) const;

private:
    std::int64_t since_;
};

/// Fills a contiguous tensor. Each position along its first axis is a row of the seed's sequence.
void randomize(const Tensor& out, kernels::Noise noise, kernels::Purpose purpose,
               std::uint64_t seed, std::int64_t first_row = 0, const Tensor& more_rows = {});

}  // namespace flowgpu::detail
