#pragma once

#include "kernels/math/root.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

/// The sum-of-squares polynomial of Jaini et al. (2019), arXiv:1905.02325:
///
///     y = shift + integral from 0 to x of (slope + mean over k of q_k(u / bound)^2) du
///
/// with q_k(v) = 1 + sum of a_ki v^i. Parameters: a, of `count` polynomials by `size`, and shift.
/// Constants: `size` nodes and weights of a Gauss-Legendre rule on (0, 1), then the slope and 1 /
/// count. The rule is exact here, and adds only positive terms, where the expanded polynomial would
/// cancel.
struct SumOfSquares {
    static int parameter_count(const Settings& settings) {
        return settings.count * settings.size + 1;
    }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> forward(const Settings& settings, P p, V x) {
        const V v = x * V(1 / settings.bound);
        V average(0);
        for (int node = 0; node < settings.size; ++node) {
            average = fma(V(p.constant(2 * node + 1)),
                          slope_at(settings, p, v * V(p.constant(2 * node))), average);
        }
        return {fma(x, average, p(settings.count * settings.size)),
                log_positive(slope_at(settings, p, v))};
    }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> inverse(const Settings& settings, P p, V y) {
        const V guess = clamp((y - p(settings.count * settings.size)) / slope_at(settings, p, V(0)),
                              V(-settings.bound), V(settings.bound));
        return invert(y, {guess}, [&](V x) { return forward(settings, p, x); });
    }

    template <Lane V, class P, class Exchange>
    FLOWGPU_INLINE static void backward(const Settings& settings, P p, V x, Exchange exchange) {
        const int size = settings.size;
        const V v = x * V(1 / settings.bound);
        const V slope = slope_at(settings, p, v);
        const V twice_mean(2.0 / settings.count);
        V bend(0);
        for (int k = 0; k < settings.count; ++k) {
            V derivative(0);
            for (int i = size - 1; i > 0; --i)
                derivative = fma(derivative, v, V(i) * p(k * size + i));
            bend = fma(factor(settings, p, k, v), derivative, bend);
        }
        const Mapped<V> g = exchange(slope, twice_mean * bend * V(1 / settings.bound) / slope);

        // The ladj's term comes first, as if it were one more node.
        for (int node = -1; node < size; ++node) {
            const V at = node < 0 ? v : v * V(p.constant(2 * node));
            const V g_slope = twice_mean * (node < 0 ? g.ladj / slope
                                                     : g.value * x * V(p.constant(2 * node + 1)));
            for (int k = 0; k < settings.count; ++k) {
                V term = g_slope * factor(settings, p, k, at);
                for (int i = k * size; i < (k + 1) * size; ++i, term = term * at)
                    p.set_work(i, node < 0 ? term : p.work(i) + term);
            }
        }
        p.set_work(settings.count * size, g.value);
    }

private:
    template <Lane V, class P>
    FLOWGPU_INLINE static V factor(const Settings& settings, P p, int k, V v) {
        V sum = p((k + 1) * settings.size - 1);
        for (int i = settings.size - 2; i >= 0; --i) sum = fma(sum, v, p(k * settings.size + i));
        return sum + V(1);
    }

    template <Lane V, class P>
    FLOWGPU_INLINE static V slope_at(const Settings& settings, P p, V v) {
        V squares(0);
        for (int k = 0; k < settings.count; ++k) {
            const V q = factor(settings, p, k, v);
            squares = fma(q, q, squares);
        }
        return fma(squares, V(p.constant(2 * settings.size + 1)), V(p.constant(2 * settings.size)));
    }
};

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
