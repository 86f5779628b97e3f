#include "flowgpu/bijections.hpp"

#include "flowgpu/error.hpp"
#include "kernels/message.hpp"
#include "src/transforms/standalone.hpp"

namespace flowgpu {
namespace {

using transforms::fixed_map;

double checked_slope(double slope) {
    if (slope >= transforms::min_slope && slope < 1) return slope;
    throw ArgumentError(
        message("slope must be from ", transforms::min_slope, " to below 1, not ", slope));
}

double checked_bound(double bound) {
    if (bound >= transforms::min_bound && bound <= transforms::max_bound) return bound;
    throw ArgumentError(message("bound must be from ", transforms::min_bound, " to ",
                                transforms::max_bound, ", not ", bound));
}

/// The extent of one of a tensor's last axes, which must be from `least` to `most`.
int extent(const char* name, const Tensor& tensor, int least, int most, int axis = -1) {
    if (tensor.rank() >= -axis && tensor.shape()[axis] >= least && tensor.shape()[axis] <= most)
        return static_cast<int>(tensor.shape()[axis]);
    throw ShapeError(message(name, " has the shape ", tensor.shape(), ", but its axis ", axis,
                             " must be from ", least, " to ", most, " long"));
}

int bins_of(const Tensor& widths) { return extent("widths", widths, 1, transforms::max_bins); }
int degree_of(const Tensor& theta) {
    return extent("theta", theta, 2, transforms::max_bernstein_degree + 1) - 1;
}

}  // namespace

Bijection::Bijection(const transforms::Univariate& univariate, std::vector<Tensor> parameters,
                     std::initializer_list<const char*> names)
    : univariate_(std::make_shared<transforms::Univariate>(univariate)),
      parameters_(std::move(parameters)) {
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
        const Shape& shape = parameters_[i].shape();
        const Shape& last = univariate.shapes[i];
        if (!parameters_[i].defined())
            throw ArgumentError(message(names.begin()[i], " is an undefined tensor"));
        if (shape.rank() < last.rank() ||
            !std::equal(last.begin(), last.end(), shape.end() - last.rank())) {
            throw ShapeError(
                message(names.begin()[i], " has the shape ", shape, ", but must end in ", last));
        }
    }
}

Mapped Bijection::call_and_ladj(const Tensor& x) const {
    return apply_standalone(*univariate_, parameters_, x, false);
}

Mapped Bijection::inv_and_ladj(const Tensor& y) const {
    return apply_standalone(*univariate_, parameters_, y, true);
}

AdditiveTransform::AdditiveTransform(const Tensor& shift)
    : Bijection(transforms::Univariate::of<kernels::Additive>(), {shift}, {"shift"}) {}

MonotonicAffineTransform::MonotonicAffineTransform(const Tensor& shift, const Tensor& scale,
                                                   double slope)
    : Bijection(transforms::monotonic_affine(checked_slope(slope)), {shift, scale},
                {"shift", "scale"}) {}

MonotonicRQSTransform::MonotonicRQSTransform(const Tensor& widths, const Tensor& heights,
                                             const Tensor& derivatives, double bound, double slope,
                                             bool end_slopes)
    : Bijection(transforms::spline(bins_of(widths), checked_bound(bound), checked_slope(slope),
                                   end_slopes),
                {widths, heights, derivatives}, {"widths", "heights", "derivatives"}) {}

CircularRQSTransform::CircularRQSTransform(const Tensor& widths, const Tensor& heights,
                                           const Tensor& derivatives, double slope)
    : Bijection(transforms::circular_spline(bins_of(widths), checked_slope(slope)),
                {widths, heights, derivatives}, {"widths", "heights", "derivatives"}) {}

SignedPowerTransform::SignedPowerTransform(const Tensor& alpha)
    : Bijection(transforms::Univariate::of<kernels::SignedPower>(), {alpha}, {"alpha"}) {}

SOSPolynomialTransform::SOSPolynomialTransform(const Tensor& a, double slope)
    : Bijection(transforms::sum_of_squares(extent("a", a, 1, transforms::max_polynomials, -2),
                                           extent("a", a, 1, transforms::max_sos_degree + 1) - 1,
                                           checked_slope(slope)),
                {a, Tensor::zeros({}, a.dtype(), a.device())}, {"a", "shift"}) {}

BernsteinTransform::BernsteinTransform(const Tensor& theta, double bound)
    : Bijection(transforms::bernstein(degree_of(theta), checked_bound(bound), false), {theta},
                {"theta"}) {}

BoundedBernsteinTransform::BoundedBernsteinTransform(const Tensor& theta, double bound)
    : Bijection(transforms::bernstein(degree_of(theta), checked_bound(bound), true), {theta},
                {"theta"}) {}

GaussianizationTransform::GaussianizationTransform(const Tensor& shift, const Tensor& scale)
    : Bijection(transforms::gaussianization(extent("shift", shift, 1, transforms::max_components)),
                {shift, scale}, {"shift", "scale"}) {}

Mapped AffineTransform::apply(const Tensor& in, bool inverse) const {
    const auto tensor = [&](const Value& value) {
        return value.is_number ? Tensor::full({}, value.number, in.dtype(), in.device())
                               : value.tensor;
    };
    return apply_standalone(transforms::Univariate::of<kernels::Affine>(),
                            {tensor(loc_), tensor(scale_)}, in, inverse);
}

SoftclipTransform::SoftclipTransform(double bound)
    : Bijection(fixed_map<kernels::Softclip>(checked_bound(bound)), {}, {}) {}
CircularShiftTransform::CircularShiftTransform(double bound)
    : Bijection(fixed_map<kernels::CircularShift>(checked_bound(bound)), {}, {}) {}
SinTransform::SinTransform() : Bijection(fixed_map<kernels::Sin>(), {}, {}) {}
CosTransform::CosTransform() : Bijection(fixed_map<kernels::Cos>(), {}, {}) {}
TanhTransform::TanhTransform() : Bijection(fixed_map<kernels::Tanh>(), {}, {}) {}
ExpTransform::ExpTransform() : Bijection(fixed_map<kernels::Exp>(), {}, {}) {}
SigmoidTransform::SigmoidTransform() : Bijection(fixed_map<kernels::Sigmoid>(), {}, {}) {}
SoftplusTransform::SoftplusTransform() : Bijection(fixed_map<kernels::Softplus>(), {}, {}) {}

}  // namespace flowgpu
