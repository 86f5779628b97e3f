#include "flowgpu/transform.hpp"
#include "src/autodiff/recording.hpp"

namespace flowgpu {
namespace {

class InverseTransform final : public JointTransform {
public:
    explicit InverseTransform(AnyTransform base) : base_(std::move(base)) {}

    [[nodiscard]] Tensor call(const Tensor& x) const override { return base_.inv(x); }
    [[nodiscard]] Tensor inv(const Tensor& y) const override { return base_.call(y); }
    [[nodiscard]] Mapped call_and_ladj(const Tensor& x) const override {
        return base_.inv_and_ladj(x);
    }
    [[nodiscard]] Mapped inv_and_ladj(const Tensor& y) const override {
        return base_.call_and_ladj(y);
    }
    [[nodiscard]] int event_dim() const override { return base_.event_dim(); }

private:
    AnyTransform base_;
};

/// Sums the ladj of a transform with events of `own` axes over `more` axes. It may be given in any
/// shape that broadcasts to the right one.
Mapped widen(Mapped mapped, int own, int more) {
    if (mapped.value.rank() < own + more) {
        throw ShapeError(message("events have ", own + more, " axes, but the tensor has the shape ",
                                 mapped.value.shape()));
    }
    mapped.ladj = broadcast_to(mapped.ladj, mapped.value.shape().first(mapped.value.rank() - own));
    for (int i = 0; i < more; ++i) mapped.ladj = sum(mapped.ladj, -1);
    return mapped;
}

}  // namespace

Mapped Transform::call_and_ladj(const Tensor& x) const {
    const Tensor y = call(x);
    return {y, log_abs_det_jacobian(x, y)};
}

Mapped Transform::inv_and_ladj(const Tensor& y) const {
    const Tensor x = inv(y);
    return {x, -log_abs_det_jacobian(x, y)};
}

LazyTransform unconditional(AnyTransform transform) {
    return [transform = std::move(transform)](const Tensor&) { return transform; };
}

AnyTransform inverse(AnyTransform transform) { return InverseTransform(std::move(transform)); }

int ComposedTransform::event_dim() const {
    int largest = 0;
    for (const AnyTransform& transform : transforms_)
        largest = std::max(largest, transform.event_dim());
    return largest;
}

Mapped ComposedTransform::apply(const Tensor& in, bool backward) const {
    const int events = event_dim();
    Mapped total{in, transforms_.empty() ? zeros_like(in) : Tensor()};
    for (std::size_t i = 0; i < transforms_.size(); ++i) {
        const AnyTransform& part = transforms_[backward ? transforms_.size() - 1 - i : i];
        const Mapped mapped =
            widen(backward ? part.inv_and_ladj(total.value) : part.call_and_ladj(total.value),
                  part.event_dim(), events - part.event_dim());
        total = {mapped.value,
                 i == 0 ? mapped.ladj : detail::add_log_densities(total.ladj, mapped.ladj)};
    }
    return total;
}

DependentTransform::DependentTransform(AnyTransform base, int reinterpreted)
    : base_(std::move(base)), reinterpreted_(reinterpreted) {
    if (reinterpreted < 0)
        throw ArgumentError(message("cannot reinterpret ", reinterpreted, " axes"));
}

Mapped DependentTransform::call_and_ladj(const Tensor& x) const {
    return widen(base_.call_and_ladj(x), base_.event_dim(), reinterpreted_);
}
Mapped DependentTransform::inv_and_ladj(const Tensor& y) const {
    return widen(base_.inv_and_ladj(y), base_.event_dim(), reinterpreted_);
}

AnyTransform on_vectors(const AnyTransform& transform) {
    if (transform.event_dim() > 1)
        throw ArgumentError(message("a transform of vectors is needed, but its events have ",
                                    transform.event_dim(), " axes"));
    return DependentTransform(transform, 1 - transform.event_dim());
}

}  // namespace flowgpu
