#pragma once

// What a one-dimensional bijection y = f(x; p) must offer:
//
//   static int parameter_count(const Settings&);
//   static Mapped<V> forward(const Settings&, P p, V x);    f(x) and log f'(x)
//   static Mapped<V> inverse(const Settings&, P p, V y);    x and -log f'(x)
//   static void backward(const Settings&, P p, V x, Exchange exchange);
//
// `p(k)` is parameter k. `p.work(k)` and `p.set_work(k, v)` are one temporary for each parameter,
// which may be the parameter's own memory: after `set_work(k, v)`, only `backward` may read `p(k)`.
// If `p.prepared()`, `backward` finds in `work` what `forward` or `inverse` left there.
// `p.constant(i)` is number i of a table that the bijection was registered with.
//
// `backward` calls `exchange(f'(x), d ladj / dx)` once, gets the cotangents of y and ladj in
// return, and leaves the gradient of parameter k in `work(k)`. The gradient by x, and every
// gradient through the inverse, follow from that (fused/bijection.hpp).

#include "kernels/math/lane.hpp"
#include "kernels/math/settings.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

template <Lane V>
struct Mapped {
    V value;
    V ladj;
};

/// x / (1 + |x| / limit), which bounds a raw parameter smoothly to (-limit, limit).
template <Lane V>
class SoftBound {
public:
    FLOWGPU_INLINE explicit SoftBound(double inverse_limit) : inverse_limit_(inverse_limit) {}

    FLOWGPU_INLINE V operator()(V x) const {
        return quotient(x, fma(abs(x), inverse_limit_, V(1)));
    }

    /// exp of the bounded value. The change of base rides on the division.
    [[nodiscard]] FLOWGPU_INLINE V exp(V x) const {
        return exp2_bounded(quotient(x, fma(abs(x), inverse_limit_ * V(ln2), V(ln2))));
    }

    /// The cotangent of x, from that of the bounded value.
    [[nodiscard]] FLOWGPU_INLINE V pull(V x, V cotangent) const {
        return quotient(cotangent, square(fma(abs(x), inverse_limit_, V(1))));
    }

private:
    V inverse_limit_;
};

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
