#include "flowgpu/structures.hpp"

#include "src/autodiff/recording.hpp"
#include "src/transforms/linear.hpp"

namespace flowgpu {
namespace {

void require_width(const Tensor& x, std::int64_t width) {
    if (x.rank() == 0 || x.shape()[-1] != width)
        throw ShapeError(message("the input has the shape ", x.shape(),
                                 ", but the transform needs (..., ", width, ")"));
}

Tensor square_matrices(const Tensor& matrices) {
    if (matrices.rank() >= 2 && matrices.shape()[-1] == matrices.shape()[-2] &&
        matrices.shape()[-1] > 0)
        return matrices;
    throw ShapeError(message("the shape ", matrices.shape(), " is not that of square matrices"));
}

Shape batch_of(const Tensor& x) { return x.shape().first(x.rank() - 1); }

Mapped with_no_ladj(const Tensor& y) {
    return {y, Tensor::zeros(batch_of(y), y.dtype(), y.device())};
}

/// Each matrix times its vector.
Tensor times(const Tensor& matrices, const Tensor& x) {
    require_width(x, matrices.shape()[-1]);
    return matrices.rank() == 2 ? matmul(x, transpose(matrices))
                                : squeeze(matmul(matrices, expand_dims(x, -1)), -1);
}

/// Where each index stands in `order`.
std::vector<std::int64_t> places_in(const std::vector<std::int64_t>& order) {
    std::vector<std::int64_t> places(order.size());
    for (std::int64_t i = 0; i < std::ssize(order); ++i) places[order[i]] = i;
    return places;
}

}  // namespace

CouplingTransform::CouplingTransform(LazyTransform conditioner, const std::vector<bool>& mask)
    : conditioner_(std::move(conditioner)) {
    for (std::int64_t i = 0; i < std::ssize(mask); ++i) (mask[i] ? kept_ : changed_).push_back(i);
    std::vector<std::int64_t> order = kept_;
    order.insert(order.end(), changed_.begin(), changed_.end());
    places_ = places_in(order);
}

Mapped CouplingTransform::apply(const Tensor& in, bool backward) const {
    require_width(in, std::ssize(places_));
    const Tensor kept = take(in, -1, kept_);
    const AnyTransform transform = on_vectors(conditioner_(kept));
    const Mapped mapped = backward ? transform.inv_and_ladj(take(in, -1, changed_))
                                   : transform.call_and_ladj(take(in, -1, changed_));
    require_width(mapped.value, std::ssize(changed_));
    return {take(concatenate({broadcast_to(kept, batch_of(mapped.value).append(std::ssize(kept_))),
                              mapped.value}),
                 -1, places_),
            mapped.ladj};
}

AutoregressiveTransform::AutoregressiveTransform(LazyTransform conditioner, int passes)
    : conditioner_(std::move(conditioner)), passes_(passes) {
    if (passes < 1) throw ArgumentError(message("passes must be at least 1, not ", passes));
}

Mapped AutoregressiveTransform::call_and_ladj(const Tensor& x) const {
    return on_vectors(conditioner_(x)).call_and_ladj(x);
}

Mapped AutoregressiveTransform::inv_and_ladj(const Tensor& y) const {
    Mapped x{zeros_like(y), {}};
    for (int pass = 0; pass < passes_; ++pass)
        x = on_vectors(conditioner_(x.value)).inv_and_ladj(y);
    return x;
}

PermutationTransform::PermutationTransform(std::vector<std::int64_t> order)
    : order_(std::move(order)) {
    const auto in_range = [&](std::int64_t index) {
        return index >= 0 && index < std::ssize(order_);
    };
    if (!std::ranges::all_of(order_, in_range) ||
        !transforms::is_permutation({order_.begin(), order_.end()})) {
        throw ArgumentError(
            message("the order must hold each of 0 to ", std::ssize(order_) - 1, " once"));
    }
    places_ = places_in(order_);
}

Mapped PermutationTransform::call_and_ladj(const Tensor& x) const {
    require_width(x, std::ssize(order_));
    return with_no_ladj(take(x, -1, order_));
}

Mapped PermutationTransform::inv_and_ladj(const Tensor& y) const {
    require_width(y, std::ssize(order_));
    return with_no_ladj(take(y, -1, places_));
}

RotationTransform::RotationTransform(const Tensor& a)
    : rotation_(detail::rotation_of(square_matrices(a))) {}

Mapped RotationTransform::call_and_ladj(const Tensor& x) const {
    return with_no_ladj(times(rotation_, x));
}
Mapped RotationTransform::inv_and_ladj(const Tensor& y) const {
    return with_no_ladj(times(transpose(rotation_), y));
}

LULinearTransform::LULinearTransform(const Tensor& lu) {
    const std::int64_t side = square_matrices(lu).shape()[-1];
    const Tensor columns =
        linspace(0, static_cast<double>(side - 1), side, lu.dtype(), lu.device());
    const Tensor offset = columns - expand_dims(columns, 1);
    below_ = where(offset < -0.5, lu, 0);
    above_ = where(offset > 0.5, lu, 0);
    diagonal_ = sum(where(abs(offset) < 0.5, lu, 0), -1);
    if (sum(equal(diagonal_, 0)).item() > 0)
        throw ArgumentError("LU has 0 on its diagonal, so it has no inverse");
}

Mapped LULinearTransform::call_and_ladj(const Tensor& x) const {
    const Tensor half = x + times(above_, x);
    const Tensor y = diagonal_ * half + times(below_, half);
    return {y, broadcast_to(sum(log(abs(diagonal_)), -1), batch_of(y))};
}

// Substitution, a column at a time: each feature that is final is taken out of those that are left.
Mapped LULinearTransform::inv_and_ladj(const Tensor& y) const {
    const std::int64_t side = diagonal_.shape()[-1];
    require_width(y, side);
    const auto eliminate = [](const Tensor& x, const Tensor& matrix, std::int64_t i) {
        return x - squeeze(slice(matrix, -1, i, i + 1), -1) * slice(x, -1, i, i + 1);
    };
    const Tensor scaled = below_ / expand_dims(diagonal_, -1);
    Tensor x = y / diagonal_;
    for (std::int64_t i = 0; i + 1 < side; ++i) x = eliminate(x, scaled, i);
    for (std::int64_t i = side - 1; i > 0; --i) x = eliminate(x, above_, i);
    return {x, broadcast_to(-sum(log(abs(diagonal_)), -1), batch_of(x))};
}

}  // namespace flowgpu
