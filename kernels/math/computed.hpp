#pragma once

#include "kernels/math/bijection.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

/// A bijection that other operations have evaluated, as a network is. Parameters: f(x), f'(x), and
/// for the inverse, the x that a root search found.
///
/// The gradient by x goes through those operations, unless `flag` says that they held x constant.
/// With `count` -1, the forward ladj is negated, for use after an inverse.
struct Computed {
    static int parameter_count(const Settings& /*settings*/) { return 3; }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> forward(const Settings& settings, P p, V /*x*/) {
        return {p(0), V(settings.count) * log(p(1))};
    }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> inverse(const Settings& /*settings*/, P p, V /*y*/) {
        return {p(2), V(0)};
    }

    template <Lane V, class P, class Exchange>
    FLOWGPU_INLINE static void backward(const Settings& settings, P p, V /*x*/, Exchange exchange) {
        const Mapped<V> g = exchange(settings.flag ? p(1) : V(0), V(0));
        p.set_work(0, g.value);
        p.set_work(1, V(settings.count) * g.ladj / p(1));
        p.set_work(2, V(0));
    }
};

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
