#pragma once

#include "kernels/math/normal.hpp"
#include "kernels/math/root.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

/// y = Phi^-1(mean over k of Phi(u_k)), with u_k = exp(scale_k) x + shift_k (Meng et al. 2020,
/// arXiv:2003.01941). Parameters: K shifts and K scales.
///
/// It works in the nearer tail, with exp(-u^2 / 2) of the nearest component factored out of every
/// sum, so that nothing saturates however far out x is.
struct Gaussianization {
    static int parameter_count(const Settings& settings) { return 2 * settings.size; }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> forward(const Settings& settings, P p, V x) {
        prepare<V>(settings, p);
        return evaluate(settings, p, x).mapped;
    }

    template <Lane V, class P>
    FLOWGPU_INLINE static Mapped<V> inverse(const Settings& settings, P p, V y) {
        prepare<V>(settings, p);
        // The root lies among those of the components, so the search starts at their mean.
        RootSearch<V> search{V(0), V(infinity), V(-infinity)};
        for (int k = 0; k < settings.size; ++k) {
            const V root = (y - p(k)) / p.work(settings.size + k);
            const V margin = fma(abs(root), V(1e-3), V(1e-3));
            search.x = fma(root, V(1.0 / settings.size), search.x);
            search.low = at_most(root - margin, search.low);
            search.high = at_least(root + margin, search.high);
        }
        return invert(y, search, [&](V x) { return evaluate(settings, p, x).mapped; });
    }

    template <Lane V, class P, class Exchange>
    FLOWGPU_INLINE static void backward(const Settings& settings, P p, V x, Exchange exchange) {
        const int count = settings.size;
        prepare<V>(settings, p);
        const Point<V> point = evaluate(settings, p, x);
        const V y = point.mapped.value;
        const V slope = exp(point.mapped.ladj);
        const V over_density = V(1) / point.density;
        V pull(0);
        for (int k = 0; k < count; ++k) {
            const V scale = p.work(count + k);
            const V u = fma(x, scale, p(k));
            const V share = relative_density(u, point.nearest) * over_density;
            p.set_work(k, share);
            pull = fma(share * u, square(scale), pull);
        }
        const Mapped<V> g = exchange(slope, y * slope - pull);
        const V g_y = fma(g.ladj, y, g.value) * slope;
        for (int k = 0; k < count; ++k) {
            const V scale = p.work(count + k);
            const V share = p.work(k);
            const V g_u = share * (g_y - g.ladj * scale * fma(x, scale, p(k)));
            p.set_work(k, g_u);
            p.set_work(count + k, scale * fma(g_u, x, g.ladj * share));
        }
    }

private:
    template <Lane V>
    struct Point {
        Mapped<V> mapped;
        V nearest;  ///< the least |u|
        V density;  ///< the sum of exp(scale) relative_density(u)
    };

    template <Lane V, class P>
    FLOWGPU_INLINE static void prepare(const Settings& settings, P p) {
        for (int k = settings.size; k < 2 * settings.size; ++k)
            p.set_work(k, exp2_bounded(clamp(p(k), V(-80), V(80)) * V(1 / ln2)));
    }

    template <Lane V>
    FLOWGPU_INLINE static V relative_density(V u, V nearest) {
        const V exponent = (nearest - abs(u)) * (nearest + abs(u)) * V(0.5 / ln2);
        return select(exponent < V(-100), V(0), exp2_bounded(at_least(exponent, V(-100))));
    }

    template <Lane V, class P>
    FLOWGPU_INLINE static Point<V> evaluate(const Settings& settings, P p, V x) {
        const int count = settings.size;
        V nearest(infinity);
        for (int k = 0; k < count; ++k)
            nearest = at_most(abs(fma(x, p.work(count + k), p(k))), nearest);
        V below(0);
        V tails(0);
        V density(0);
        for (int k = 0; k < count; ++k) {
            const V u = fma(x, p.work(count + k), p(k));
            const V bell = relative_density(u, nearest);
            const V tail = bell * scaled_normal_tail(abs(u));
            below = below + select(u < V(0), V(1), V(0));
            tails = tails + select(u < V(0), -tail, tail);
            density = fma(bell, p.work(count + k), density);
        }
        // count times the mass above x is below + exp(-nearest^2 / 2) tails.
        const V exponent = V(-0.5) * nearest * nearest;
        const V change = exp(exponent) * tails;
        const V above = V(count) - below;
        const auto one_sided = below == V(0) || above == V(0);
        const auto negative = above == V(0) || above - change < below + change;
        const V mass =
            select(one_sided, abs(tails), select(negative, above - change, below + change));
        const V size = normal_tail_point(log_positive(mass * V(1.0 / count)) +
                                         select(one_sided, exponent, V(0)));
        const V ladj = log_positive(density * scaled_normal_tail(size) / mass) +
                       select(one_sided, V(0), exponent);
        return {{select(negative, -size, size), ladj}, nearest, density};
    }
};

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
