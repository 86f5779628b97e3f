#include "flowgpu/bijections.hpp"

#include "flowgpu/error.hpp"
#include "kernels/message.hpp"
#include "src/transforms/standalone.hpp"

namespace flowgpu {
namespace {

double checked_slope(double slope) {
    if (slope >= transforms::min_slope && slope < 1) return slope;
    throw ArgumentError(message("slope must be from ", transforms::min_slope, " to below 1, not ", slope));
}

double checked_bound(double bound) {
    if (bound >= transforms::min_bound && bound <= transforms::max_bound) return bound;
    throw ArgumentError(message("bound must be from ", transforms::min_bound, " to ", transforms::max_bound, ", not ", bound));
}

/// The extent of a tensor's last axis, which must be from 1 to `most`.
int last_extent(const char* name, const Tensor& tensor, int most) {
    if (tensor.rank() > 0 && tensor.shape()[-1] >= 1 && tensor.shape()[-1] <= most) return static_cast<int>(tensor.shape()[-1]);
    throw ShapeError(message(name, " has the shape ", tensor.shape(), ", but its last extent must be from 1 to ", most));
}

}  // namespace

Bijection::Bijection(const transforms::Univariate& univariate, std::vector<Tensor> parameters, std::initializer_list<const char*> names)
    : univariate_(std::make_shared<transforms::Univariate>(univariate)), parameters_(std::move(parameters)) {
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
        const Shape& shape = parameters_[i].shape();
        const Shape& last = univariate.shapes[i];
        if (!parameters_[i].defined()) throw ArgumentError(message(names.begin()[i], " is an undefined tensor"));
        if (shape.rank() < last.rank() || !std::equal(last.begin(), last.end(), shape.end() - last.rank())) {
            throw ShapeError(message(names.begin()[i], " has the shape ", shape, ", but must end in ", last));
        }
    }
}

Mapped Bijection::call_and_ladj(const Tensor& x) const { return apply_standalone(*univariate_, parameters_, x, false); }

Mapped Bijection::inv_and_ladj(const Tensor& y) const { return apply_standalone(*univariate_, parameters_, y, true); }

AdditiveTransform::AdditiveTransform(const Tensor& shift)
    : Bijection(transforms::Univariate::of<kernels::Additive>(), {shift}, {"shift"}) {}

MonotonicAffineTransform::MonotonicAffineTransform(const Tensor& shift, const Tensor& scale, double slope)
    : Bijection(transforms::monotonic_affine(checked_slope(slope)), {shift, scale}, {"shift", "scale"}) {}

MonotonicRQSTransform::MonotonicRQSTransform(const Tensor& widths, const Tensor& heights, const Tensor& derivatives, double bound,
                                             double slope)
    : Bijection(transforms::spline(last_extent("widths", widths, transforms::max_bins), checked_bound(bound), checked_slope(slope)),
                {widths, heights, derivatives}, {"widths", "heights", "derivatives"}) {}

}  // namespace flowgpu
