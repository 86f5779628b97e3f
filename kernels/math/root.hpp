#pragma once

#include "kernels/math/bijection.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

/// Solves f(x) = y for an increasing f, by Newton's method inside a bracket. The bracket starts as
/// the whole line, and steps toward an open end grow geometrically, so a root is found wherever it
/// lies. If there is none, or f gives NaN, x ends as NaN. A lane that is done stays as it is.
template <Lane V>
struct RootSearch {
    static constexpr int size = 6;  ///< how many lanes it holds

    V x;
    V low = V(-infinity);
    V high = V(infinity);
    V last_step = V(infinity);
    V rounds{0};
    V done{0};

    /// Calls `function(member, position)` for each member.
    template <class Function>
    FLOWGPU_INLINE void each(Function function) {
        function(done, 0);
        function(x, 1);
        function(low, 2);
        function(high, 3);
        function(last_step, 4);
        function(rounds, 5);
    }

    /// Takes f and f' at x, and moves x.
    FLOWGPU_INLINE void update(V y, V value, V slope) {
        constexpr double noise = is_single<V> ? 3e-5 : 1e-12;
        constexpr int most_rounds = is_single<V> ? 300 : 1500;
        const V residual = value - y;
        low = select(residual < V(0), x, low);
        high = select(residual > V(0), x, high);

        const V reach = fma(abs(x), V(3), V(4));
        const V step = clamp(-residual / slope, -reach, reach);
        const V newton = x + step;
        const V middle = V(0.5) * low + V(0.5) * high;
        const auto closed = abs(middle) < V(infinity);
        const auto inside = newton > low && newton < high;
        const auto slow = !(abs(step) <= V(0.5) * last_step);
        // Toward an open end, steps that do not shrink are stretched until the root is passed.
        const V stretched =
            x + select(residual < V(0), V(1), V(-1)) *
                    at_most(select(inside, abs(step) + last_step + last_step, reach), reach);
        const V next = select(inside && !slow, newton, select(closed, middle, stretched));

        // Once rounding in f is all that is left, the steps stop shrinking.
        const V scale = V(1) + abs(y);
        const auto converged = abs(residual) <= V(8 * rounding<V>) * scale ||
                               (slow && abs(residual) <= V(noise) * scale);
        const auto pinned = abs(step) <= V(2 * rounding<V>) * abs(x) ||
                            (closed && !(middle > low && middle < high));
        rounds = rounds + V(1);
        const auto failed =
            is_nan(residual) || !(abs(next) + abs(y) < V(infinity)) || rounds > V(most_rounds);
        const auto ended = converged || pinned;
        const V result = select(ended, select(inside && !slow, newton, x), next);
        last_step = abs(next - x);
        x = select(done == V(0),
                   select(failed && !(ended && abs(y) < V(infinity)), V(not_a_number), result), x);
        done = select(ended || failed, V(1), done);
    }
};

/// The inverse of a bijection that has no closed one. `evaluate(x)` gives f(x) and log f'(x).
template <Lane V, class Evaluate>
FLOWGPU_INLINE Mapped<V> invert(V y, RootSearch<V> search, Evaluate evaluate) {
    V ladj(0);
    for (auto open = V(0) < V(1); any(open);) {
        const V x = search.x;
        const Mapped<V> at = evaluate(x);
        search.update(y, at.value, exp(at.ladj));
        ladj = select(open, at.ladj, ladj);
        // A last step of a few roundings does not call for one more evaluation.
        open = open &&
               (search.done == V(0) || abs(search.x - x) > V(16 * rounding<V>) * (abs(x) + V(1)));
    }
    return {search.x, select(is_nan(search.x), search.x, -ladj)};
}

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
