#pragma once

// Invertible maps on tensors. They are differentiated by the tape.

#include <concepts>
#include <functional>
#include <memory>
#include <vector>

#include "flowgpu/tensor.hpp"

#pragma GCC visibility push(default)
namespace flowgpu {

/// The result of a map, and the log of the absolute determinant of its Jacobian.
struct Mapped {
    Tensor value;
    Tensor ladj;
};

/// An invertible map y = f(x). To write one, give its three parts; or derive from JointTransform.
class Transform {
public:
    virtual ~Transform() = default;

    [[nodiscard]] virtual Tensor call(const Tensor& x) const = 0;
    [[nodiscard]] virtual Tensor inv(const Tensor& y) const = 0;
    /// log |det dy/dx|, shaped like y without its last `event_dim()` axes.
    [[nodiscard]] virtual Tensor log_abs_det_jacobian(const Tensor& x, const Tensor& y) const = 0;

    /// How many trailing axes it acts on together: 0 for a map of numbers, 1 for one of vectors.
    [[nodiscard]] virtual int event_dim() const { return 0; }

    /// y and log |det dy/dx|.
    [[nodiscard]] virtual Mapped call_and_ladj(const Tensor& x) const;
    /// x and log |det dx/dy|.
    [[nodiscard]] virtual Mapped inv_and_ladj(const Tensor& y) const;

    Tensor operator()(const Tensor& x) const { return call(x); }
};

/// A transform that computes its result and its ladj together.
class JointTransform : public Transform {
public:
    [[nodiscard]] Mapped call_and_ladj(const Tensor& x) const override = 0;
    [[nodiscard]] Mapped inv_and_ladj(const Tensor& y) const override = 0;

    [[nodiscard]] Tensor call(const Tensor& x) const override { return call_and_ladj(x).value; }
    [[nodiscard]] Tensor inv(const Tensor& y) const override { return inv_and_ladj(y).value; }
    [[nodiscard]] Tensor log_abs_det_jacobian(const Tensor& x, const Tensor& /*y*/) const override {
        return call_and_ladj(x).ladj;
    }
};

/// Holds a copy of any transform, so that transforms can be passed and returned by value.
class AnyTransform final : public JointTransform {
public:
    template <std::derived_from<Transform> T>
    AnyTransform(T transform) : held_(std::make_shared<T>(std::move(transform))) {}

    [[nodiscard]] Tensor call(const Tensor& x) const override { return held_->call(x); }
    [[nodiscard]] Tensor inv(const Tensor& y) const override { return held_->inv(y); }
    [[nodiscard]] Mapped call_and_ladj(const Tensor& x) const override {
        return held_->call_and_ladj(x);
    }
    [[nodiscard]] Mapped inv_and_ladj(const Tensor& y) const override {
        return held_->inv_and_ladj(y);
    }
    [[nodiscard]] int event_dim() const override { return held_->event_dim(); }

private:
    std::shared_ptr<const Transform> held_;
};

/// Makes a transform from a context. It is also what a conditioner is.
using LazyTransform = std::function<AnyTransform(const Tensor& context)>;

/// A lazy transform that ignores its context.
LazyTransform unconditional(AnyTransform transform);

AnyTransform inverse(AnyTransform transform);

/// Applies transforms in order. Its events are the largest of theirs, and each ladj is summed to
/// fit.
class ComposedTransform : public JointTransform {
public:
    explicit ComposedTransform(std::vector<AnyTransform> transforms)
        : transforms_(std::move(transforms)) {}
    ComposedTransform(std::initializer_list<AnyTransform> transforms) : transforms_(transforms) {}

    [[nodiscard]] Mapped call_and_ladj(const Tensor& x) const override { return apply(x, false); }
    [[nodiscard]] Mapped inv_and_ladj(const Tensor& y) const override { return apply(y, true); }
    [[nodiscard]] int event_dim() const override;

private:
    [[nodiscard]] Mapped apply(const Tensor& in, bool backward) const;

    std::vector<AnyTransform> transforms_;
};

/// Counts `reinterpreted` more axes as part of an event, and so sums the ladj over them.
class DependentTransform : public JointTransform {
public:
    DependentTransform(AnyTransform base, int reinterpreted);

    [[nodiscard]] Mapped call_and_ladj(const Tensor& x) const override;
    [[nodiscard]] Mapped inv_and_ladj(const Tensor& y) const override;
    [[nodiscard]] int event_dim() const override { return base_.event_dim() + reinterpreted_; }

private:
    AnyTransform base_;
    int reinterpreted_;
};

/// A transform of vectors as it is, and one of numbers with its ladj summed over the last axis.
/// Throws ArgumentError for larger events.
AnyTransform on_vectors(const AnyTransform& transform);

}  // namespace flowgpu
#pragma GCC visibility pop
