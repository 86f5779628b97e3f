#include <limits>

#include "src/autodiff/recording.hpp"

namespace flowgpu {
namespace {

using Kind = kernels::Reduce::Kind;

/// Applies `reduction(x, axis)`, which keeps its axis, to one axis or to all.
template <class Reduction>
Tensor over(const Tensor& x, std::optional<int> axis, bool keep_axis, Reduction reduction) {
    if (axis) {
        const Tensor reduced = reduction(x, detail::checked_axis(*axis, x.rank()));
        return keep_axis ? reduced : squeeze(reduced, *axis);
    }
    Shape shape;
    for (int i = 0; keep_axis && i < x.rank(); ++i) shape.push_back(1);
    return reshape(reduction(reshape(x, {x.size()}), 0), shape);
}

/// The maximum, off the tape, as a shift that keeps exp in range. 0 where it is infinite.
Tensor safe_shift(const Tensor& x, int axis) {
    const Tensor largest = detail::reduce(Kind::maximum, x, axis);
    return where(abs(largest) < std::numeric_limits<double>::infinity(), largest, 0);
}

}  // namespace

// A long axis is reduced in chunks, and then the chunks are, so that all threads have work.
Tensor detail::reduce(Kind kind, const Tensor& x, int axis) {
    constexpr std::int64_t longest_chunk = 4096;
    require_like("the tensor", x, x.dtype(), x.device());
    const Tensor in = dense(x);
    const kernels::Axis along = axis_of(in.shape(), axis);
    const std::int64_t chunk = std::clamp<std::int64_t>(along.length, 1, longest_chunk);
    const std::int64_t chunks = std::max<std::int64_t>(1, kernels::ceil_div(along.length, chunk));
    Tensor out = Tensor::empty(with_extent(in.shape(), axis, chunks), in.dtype(), in.device());
    if (out.size() > 0)
        perform(kernels::Reduce{kind, out.mutable_bytes(), in.bytes(), along, chunk, chunks,
                                out.size()},
                out);
    return chunks == 1 ? out : reduce(kind == Kind::maximum ? kind : Kind::sum, out, axis);
}

Tensor sum(const Tensor& x, std::optional<int> axis, bool keep_axis) {
    return over(x, axis, keep_axis, [](const Tensor& whole, int along) {
        return detail::record_unary(
            detail::reduce(Kind::sum, whole, along), whole,
            [](const Tensor& g, const Tensor& in) { return broadcast_to(g, in.shape()); });
    });
}

Tensor mean(const Tensor& x, std::optional<int> axis, bool keep_axis) {
    const Tensor total = sum(x, axis, keep_axis);
    return total / static_cast<double>(axis ? x.shape()[*axis] : x.size());
}

Tensor max(const Tensor& x, std::optional<int> axis, bool keep_axis) {
    return over(x, axis, keep_axis, [](const Tensor& whole, int along) {
        if (whole.shape()[along] == 0)
            throw ShapeError("an empty axis has no largest or smallest number");
        const Tensor largest = detail::reduce(Kind::maximum, whole, along);
        return detail::record_unary(largest, whole, [=](const Tensor& g, const Tensor& in) {
            const Tensor ties = equal(in, largest);
            return g * (ties / sum(ties, along, true));
        });
    });
}

Tensor min(const Tensor& x, std::optional<int> axis, bool keep_axis) {
    return -max(-x, axis, keep_axis);
}

Tensor logsumexp(const Tensor& x, std::optional<int> axis, bool keep_axis) {
    return over(x, axis, keep_axis, [](const Tensor& whole, int along) {
        const Tensor shift = safe_shift(whole, along);
        return log(sum(exp(whole - shift), along, true)) + shift;
    });
}

Tensor softmax(const Tensor& x, int axis) {
    const Tensor weights = exp(x - safe_shift(x, detail::checked_axis(axis, x.rank())));
    return weights / sum(weights, axis, true);
}

Tensor log_softmax(const Tensor& x, int axis) {
    const Tensor shifted = x - safe_shift(x, detail::checked_axis(axis, x.rank()));
    return shifted - log(sum(exp(shifted), axis, true));
}

Tensor sum_to(const Tensor& x, const Shape& shape) {
    if (x.shape() == shape) return x;
    if (broadcast_shapes(shape, x.shape()) != x.shape())
        throw ShapeError(message("the shape ", x.shape(), " cannot be summed to ", shape));
    Tensor total = x;
    for (int axis = -x.rank(); axis < 0; ++axis) {
        if (x.shape()[axis] != (-axis > shape.rank() ? 1 : shape[axis]))
            total = sum(total, axis, true);
    }
    return reshape(total, shape);
}

}  // namespace flowgpu
