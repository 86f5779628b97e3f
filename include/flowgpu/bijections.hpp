#pragma once

// One-dimensional bijections on given parameter tensors, each a single kernel. Below, (*) is a
// batch shape. The batch shapes of the parameters and the shape of x broadcast against each other.

#include <memory>
#include <vector>

#include "flowgpu/ops.hpp"
#include "flowgpu/transform.hpp"

#pragma GCC visibility push(default)
namespace flowgpu {

namespace transforms {
struct Univariate;
}

/// What the bijections below share.
class Bijection : public JointTransform {
public:
    [[nodiscard]] Mapped call_and_ladj(const Tensor& x) const override;
    [[nodiscard]] Mapped inv_and_ladj(const Tensor& y) const override;

protected:
    /// Throws ShapeError if a parameter's last axes are not those that the bijection needs.
    Bijection(const transforms::Univariate& univariate, std::vector<Tensor> parameters,
              std::initializer_list<const char*> names);

private:
    std::shared_ptr<const transforms::Univariate> univariate_;
    std::vector<Tensor> parameters_;
};

/// y = x + shift, with shift of shape (*).
class AdditiveTransform : public Bijection {
public:
    explicit AdditiveTransform(const Tensor& shift);
};

/// y = exp(a) x + shift, with both of shape (*). `scale` is a, before it is bounded so that the
/// slope lies between `slope` and 1 / `slope`.
class MonotonicAffineTransform : public Bijection {
public:
    MonotonicAffineTransform(const Tensor& shift, const Tensor& scale, double slope = 1e-3);
};

/// A rational-quadratic spline of K bins on (-bound, bound), and the identity outside.
/// The unconstrained widths and heights have the shape (*, K), and derivatives (*, K - 1).
/// With `end_slopes` derivatives has the shape (*, K + 1), and sets the slopes at the bounds too.
class MonotonicRQSTransform : public Bijection {
public:
    MonotonicRQSTransform(const Tensor& widths, const Tensor& heights, const Tensor& derivatives,
                          double bound = 5, double slope = 1e-3, bool end_slopes = false);
};

/// Half a turn of the circle [-pi, pi), and then such a spline with the bound pi.
class CircularRQSTransform : public Bijection {
public:
    CircularRQSTransform(const Tensor& widths, const Tensor& heights, const Tensor& derivatives,
                         double slope = 1e-3);
};

/// y = sign(x) |x|^exp(alpha), with alpha of shape (*).
class SignedPowerTransform : public Bijection {
public:
    explicit SignedPowerTransform(const Tensor& alpha);
};

/// The integral of `slope` plus the mean of K squared polynomials of degree L. `a` is (*, K, L +
/// 1).
class SOSPolynomialTransform : public Bijection {
public:
    explicit SOSPolynomialTransform(const Tensor& a, double slope = 1e-3);
};

/// An increasing Bernstein polynomial on [-bound, bound], and lines outside. `theta` is (*, M).
class BernsteinTransform : public Bijection {
public:
    explicit BernsteinTransform(const Tensor& theta, double bound = 5);
};

/// The same, made to meet the identity at both bounds.
class BoundedBernsteinTransform : public Bijection {
public:
    explicit BoundedBernsteinTransform(const Tensor& theta, double bound = 5);
};

/// y = Phi^-1(mean of Phi(exp(scale) x + shift)), with both of shape (*, K).
class GaussianizationTransform : public Bijection {
public:
    GaussianizationTransform(const Tensor& shift, const Tensor& scale);
};

/// y = loc + scale x.
class AffineTransform : public JointTransform {
public:
    AffineTransform(Value loc, Value scale) : loc_(std::move(loc)), scale_(std::move(scale)) {}

    [[nodiscard]] Mapped call_and_ladj(const Tensor& x) const override { return apply(x, false); }
    [[nodiscard]] Mapped inv_and_ladj(const Tensor& y) const override { return apply(y, true); }

private:
    [[nodiscard]] Mapped apply(const Tensor& in, bool inverse) const;

    Value loc_, scale_;
};

// Maps without parameters. Outside a domain or a range, the value is NaN and the ladj is -inf.

struct IdentityTransform : ComposedTransform {
    IdentityTransform() : ComposedTransform(std::vector<AnyTransform>{}) {}
};

/// y = x / (1 + |x| / bound).
struct SoftclipTransform : Bijection {
    explicit SoftclipTransform(double bound = 1);
};

/// y = (x mod 2 bound) - bound.
struct CircularShiftTransform : Bijection {
    explicit CircularShiftTransform(double bound = 1);
};

/// y = sin x, on [-pi / 2, pi / 2].
struct SinTransform : Bijection {
    SinTransform();
};

/// y = -cos x, on [0, pi].
struct CosTransform : Bijection {
    CosTransform();
};

struct TanhTransform : Bijection {
    TanhTransform();
};

struct ExpTransform : Bijection {
    ExpTransform();
};

struct SigmoidTransform : Bijection {
    SigmoidTransform();
};

struct SoftplusTransform : Bijection {
    SoftplusTransform();
};

}  // namespace flowgpu
#pragma GCC visibility pop
