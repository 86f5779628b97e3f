#include <cmath>

#include "src/autodiff/recording.hpp"

namespace flowgpu {
namespace {

/// A choice of positions along an axis. Gathering and scattering are each other's gradient.
struct Selection {
    Shape whole;
    int axis;
    Tensor index;  ///< float64, contiguous, and in range
    bool shared;   ///< it has one axis, and serves every line

    [[nodiscard]] Tensor gather(const Tensor& x) const {
        const Tensor taken =
            Tensor::empty(detail::with_extent(whole, axis, count()), x.dtype(), x.device());
        detail::perform(job(taken, detail::dense(x)), taken);
        return detail::record_unary(taken, x,
                                    [*this](const Tensor& g, const Tensor&) { return scatter(g); });
    }

    [[nodiscard]] Tensor scatter(const Tensor& taken) const {
        const Tensor sums = Tensor::zeros(whole, taken.dtype(), taken.device());
        const Tensor terms = detail::dense(taken);
        const kernels::Gather description = job(terms, sums);
        detail::perform(
            kernels::Scatter{description, description.axis.outer * description.axis.inner}, sums);
        return detail::record_unary(sums, taken,
                                    [*this](const Tensor& g, const Tensor&) { return gather(g); });
    }

private:
    [[nodiscard]] std::int64_t count() const { return index.shape()[shared ? 0 : axis]; }

    [[nodiscard]] kernels::Gather job(const Tensor& taken, const Tensor& all) const {
        return {const_cast<void*>(taken.bytes()),
                const_cast<void*>(all.bytes()),
                index.data<double>(),
                detail::axis_of(whole, axis),
                count(),
                shared,
                taken.size()};
    }
};

/// Negative positions count from the end.
Tensor checked_index(std::vector<double> positions, const Shape& shape, const Tensor& x, int axis) {
    const auto length = static_cast<double>(x.shape()[axis]);
    for (double& position : positions) {
        if (position != std::floor(position) || position < -length || position >= length) {
            throw ShapeError(message("there is no position ", position, " along axis ", axis,
                                     " of the shape ", x.shape()));
        }
        if (position < 0) position += length;
    }
    return Tensor::from(positions, shape, DType::float64, x.device());
}

}  // namespace

Tensor take(const Tensor& x, int axis, const std::vector<std::int64_t>& positions) {
    axis = detail::checked_axis(axis, x.rank());
    return Selection{
        x.shape(), axis,
        checked_index({positions.begin(), positions.end()}, {std::ssize(positions)}, x, axis), true}
        .gather(x);
}

Tensor gather(const Tensor& x, int axis, const Tensor& index) {
    axis = detail::checked_axis(axis, x.rank());
    if (index.rank() != x.rank() ||
        detail::with_extent(index.shape(), axis, x.shape()[axis]) != x.shape()) {
        throw ShapeError(message("an index of shape ", index.shape(), " does not fit the shape ",
                                 x.shape(), " along axis ", axis));
    }
    return Selection{x.shape(), axis, checked_index(index.to_vector(), index.shape(), x, axis),
                     false}
        .gather(x);
}

}  // namespace flowgpu
