#include "src/autodiff/recording.hpp"

namespace flowgpu {
namespace {

/// Matrices of shape `batch`, as BLAS takes them. `tensor` is replaced by a copy if need be.
kernels::Matmul::Factor as_factor(Tensor& tensor, const Shape& batch) {
    const std::int64_t rows = tensor.shape()[-2];
    const std::int64_t columns = tensor.shape()[-1];
    const bool one_matrix = tensor.size() == rows * columns;
    if (!one_matrix)
        tensor = detail::dense(detail::expanded(tensor, batch.append(rows).append(columns)));
    const std::int64_t row_stride = tensor.strides()[-2];
    const std::int64_t column_stride = tensor.strides()[-1];
    if (one_matrix && ((column_stride == 1 && row_stride >= columns) ||
                       (row_stride == 1 && column_stride >= rows))) {
        return {tensor.bytes(), 0, row_stride, column_stride};
    }
    tensor = detail::dense(tensor);
    return {tensor.bytes(), one_matrix ? 0 : rows * columns, columns, 1};
}

/// Both have at least two axes.
Tensor multiply(const Tensor& a, const Tensor& b) {
    const Shape batch =
        broadcast_shapes(a.shape().first(a.rank() - 2), b.shape().first(b.rank() - 2));
    const Tensor out =
        Tensor::empty(batch.append(a.shape()[-2]).append(b.shape()[-1]), a.dtype(), a.device());
    if (out.size() == 0 || a.shape()[-1] == 0) {
        out.fill(0);
    } else {
        Tensor left = a;
        Tensor right = b;
        detail::perform(
            kernels::Matmul{out.mutable_bytes(), as_factor(left, batch), as_factor(right, batch),
                            batch.size(), a.shape()[-2], a.shape()[-1], b.shape()[-1]},
            out);
    }
    return record({out}, {a, b}, [](const Pullback& pull) {
        const Tensor& g = pull.cotangents[0];
        const std::vector<Tensor>& in = pull.inputs;
        return std::vector{
            pull.needed[0] ? sum_to(multiply(g, transpose(in[1])), in[0].shape()) : Tensor(),
            pull.needed[1] ? sum_to(multiply(transpose(in[0]), g), in[1].shape()) : Tensor()};
    })[0];
}

}  // namespace

Tensor detail::rotation_of(const Tensor& generator) {
    // Without a cotangent the result is the rotations, and with one the gradient.
    const auto run = [](const Tensor& a, const Tensor& cotangent) {
        const std::int64_t size = a.shape()[-1] * a.shape()[-1];
        Tensor result = zeros_like(a);
        const Tensor work =
            Tensor::empty({kernels::Rotation::work_matrices, size}, DType::float64, a.device());
        for (std::int64_t first = 0; first < a.size(); first += size) {
            const auto at = [&](const Tensor& matrices) {
                return const_cast<void*>(flat_part(matrices, first, {size}).bytes());
            };
            perform(kernels::Rotation{static_cast<int>(a.shape()[-1]), at(a),
                                      cotangent.defined() ? at(cotangent) : nullptr, at(result),
                                      work.mutable_data<double>()},
                    a);
        }
        return result;
    };
    return record(
        {run(dense(generator), {})}, {generator},
        [run](const Pullback& pull) {
            return std::vector{run(dense(pull.inputs[0]), dense(pull.cotangents[0]))};
        },
        "a rotation")[0];
}

Tensor matmul(const Tensor& a, const Tensor& b) {
    detail::require_like("a factor", a, a.dtype(), a.device());
    detail::require_like("a factor", b, a.dtype(), a.device());
    if (a.rank() == 0 || b.rank() == 0 || a.shape()[-1] != b.shape()[b.rank() == 1 ? 0 : -2]) {
        throw ShapeError(message("cannot multiply the shapes ", a.shape(), " and ", b.shape()));
    }
    if (b.rank() == 1) return squeeze(matmul(a, expand_dims(b, -1)), -1);
    if (b.rank() == 2) {  // one tall product, not a batch of small ones
        const Shape lines = a.shape().first(a.rank() - 1);
        return reshape(multiply(reshape(a, {lines.size(), a.shape()[-1]}), b),
                       lines.append(b.shape()[1]));
    }
    return a.rank() == 1 ? squeeze(multiply(expand_dims(a, 0), b), -2) : multiply(a, b);
}

}  // namespace flowgpu
