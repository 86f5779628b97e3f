#pragma once

// One-dimensional bijections on given parameter tensors, each a single kernel. Below, (*) is a
// batch shape. The batch shapes of the parameters and the shape of x broadcast against each other.

#include <memory>
#include <vector>

#include "flowgpu/transform.hpp"

namespace flowgpu {

namespace transforms {
struct Univariate;
}

/// What the bijections below share.
class Bijection : public Transform {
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
class MonotonicRQSTransform : public Bijection {
public:
    MonotonicRQSTransform(const Tensor& widths, const Tensor& heights, const Tensor& derivatives, double bound = 5,
                          double slope = 1e-3);
};

}  // namespace flowgpu
