#pragma once

// Transforms that are built around a callable of your own, or a matrix.

#include "flowgpu/transform.hpp"

#pragma GCC visibility push(default)
namespace flowgpu {

/// What the transforms of vectors share.
class VectorTransform : public JointTransform {
public:
    [[nodiscard]] int event_dim() const final { return 1; }
};

/// The features where `mask` is true stay as they are. `conditioner` makes from them the transform
/// of the others.
class CouplingTransform : public VectorTransform {
public:
    CouplingTransform(LazyTransform conditioner, const std::vector<bool>& mask);

    [[nodiscard]] Mapped call_and_ladj(const Tensor& x) const override { return apply(x, false); }
    [[nodiscard]] Mapped inv_and_ladj(const Tensor& y) const override { return apply(y, true); }

private:
    [[nodiscard]] Mapped apply(const Tensor& in, bool backward) const;

    LazyTransform conditioner_;
    std::vector<std::int64_t> kept_, changed_, places_;
};

/// `conditioner` makes the transform of x from x, letting each feature depend only on those before
/// it in some order. The inverse calls it `passes` times: the number of steps in that order.
class AutoregressiveTransform : public VectorTransform {
public:
    AutoregressiveTransform(LazyTransform conditioner, int passes);

    [[nodiscard]] Mapped call_and_ladj(const Tensor& x) const override;
    [[nodiscard]] Mapped inv_and_ladj(const Tensor& y) const override;

private:
    LazyTransform conditioner_;
    int passes_;
};

/// A function of each number by itself, in tensor operations.
using ScalarFunction = std::function<Tensor(const Tensor& x)>;

/// Any increasing function. The tape gives its slope, and a root search its inverse, which is NaN
/// where there is no root.
class MonotonicTransform : public JointTransform {
public:
    explicit MonotonicTransform(ScalarFunction function) : function_(std::move(function)) {}

    [[nodiscard]] Tensor call(const Tensor& x) const override { return function_(x); }
    [[nodiscard]] Mapped call_and_ladj(const Tensor& x) const override;
    [[nodiscard]] Mapped inv_and_ladj(const Tensor& y) const override;

protected:
    /// f(x), and in place of the ladj, f'(x).
    [[nodiscard]] virtual Mapped value_and_slope(const Tensor& x) const;

private:
    ScalarFunction function_;
};

/// The integral from 0 to x of a positive function, by a Gauss-Legendre rule.
class UnconstrainedMonotonicTransform : public MonotonicTransform {
public:
    explicit UnconstrainedMonotonicTransform(const ScalarFunction& integrand, int nodes = 32);

private:
    [[nodiscard]] Mapped value_and_slope(const Tensor& x) const override {
        return {call(x), integrand_(x)};
    }

    ScalarFunction integrand_;
};

/// y[i] = x[order[i]].
class PermutationTransform : public VectorTransform {
public:
    explicit PermutationTransform(std::vector<std::int64_t> order);

    [[nodiscard]] Mapped call_and_ladj(const Tensor& x) const override;
    [[nodiscard]] Mapped inv_and_ladj(const Tensor& y) const override;

private:
    std::vector<std::int64_t> order_, places_;
};

/// y = exp(A - A') x, with A of shape (*, D, D).
class RotationTransform : public VectorTransform {
public:
    explicit RotationTransform(const Tensor& a);

    [[nodiscard]] Mapped call_and_ladj(const Tensor& x) const override;
    [[nodiscard]] Mapped inv_and_ladj(const Tensor& y) const override;

private:
    Tensor rotation_;
};

/// y = L U x. `lu`, of shape (*, D, D), holds L on and below its diagonal, and above it U, whose
/// diagonal is 1. Throws ArgumentError for a 0 on the diagonal.
class LULinearTransform : public VectorTransform {
public:
    explicit LULinearTransform(const Tensor& lu);

    [[nodiscard]] Mapped call_and_ladj(const Tensor& x) const override;
    [[nodiscard]] Mapped inv_and_ladj(const Tensor& y) const override;

private:
    Tensor below_, diagonal_, above_;
};

}  // namespace flowgpu
#pragma GCC visibility pop
