#pragma once

#include "kernels/math/bijection.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

/// y = sign(x) |x|^exp(alpha). Parameters: alpha.
struct SignedPower {
    static int parameter_count(const Settings& /*settings*/) { return 1; }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> forward(const Settings& /*settings*/, P p, V x) {
        return power(p(0), x);
    }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> inverse(const Settings& /*settings*/, P p, V y) {
        return power(-p(0), y);
    }

    /// At 0 the slope is 0 or infinite, and the terms with log |x| are left out.
    template <Lane V, class P, class Exchange>
    FLOWGPU_INLINE static void backward(const Settings& /*settings*/, P p, V x, Exchange exchange) {
        const V safe = select(x == V(0), V(1), x);
        const V exponent = exp(p(0));
        const Mapped<V> y = power(p(0), safe);
        const Mapped<V> g =
            exchange(exp(y.ladj), select(x == V(0), V(0), (exponent - V(1)) / safe));
        p.set_work(0, fma(fma(g.value, y.value, g.ladj), exponent * log(abs(safe)), g.ladj));
    }

private:
    template <Lane V>
    FLOWGPU_INLINE static Mapped<V> power(V alpha, V x) {
        const V excess = expm1(alpha);
        const V log_gain = select(excess == V(0), V(0), excess * log(abs(x)));
        return {select(x == V(0) || abs(x) == V(infinity), x, x * exp(log_gain)), alpha + log_gain};
    }
};

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
