#pragma once

// A mixture of Gaussians as a base. Component k is x = loc_k + L_k z, with L_k lower triangular.

#include "kernels/fused/tile.hpp"
#include "kernels/math/normal.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

/// One row's mixture. Its parameters are Zuko's: logits, locs, log diagonals, lower triangles.
template <Lane V, class LaneType>
class MixtureRow {
public:
    FLOWGPU_INLINE MixtureRow(const Mixture& op, const LaneType& lane)
        : op_(op), lane_(lane), features_(op.features) {}

    // Positions among the parameters.
    [[nodiscard]] FLOWGPU_INLINE int loc(int k, int i) const {
        return op_.components + k * features_ + i;
    }
    [[nodiscard]] FLOWGPU_INLINE int diagonal(int k, int i) const {
        return loc(op_.components, 0) + among_diagonals(k, i);
    }
    /// Row i of the triangle starts here, and has `before(i)` numbers.
    [[nodiscard]] FLOWGPU_INLINE int triangle(int k, int i) const {
        return loc(op_.components, 0) + op_.covariances() * op_.diagonals() +
               (op_.tied ? 0 : k) * op_.triangle() + i * (i - 1) / 2;
    }
    [[nodiscard]] FLOWGPU_INLINE int before(int i) const { return op_.full ? i : 0; }

    // The slots of what is prepared: L's diagonal and its inverse, the component's normalised
    // weight, and the log of that times its density at its loc.
    [[nodiscard]] FLOWGPU_INLINE int scale(int k, int i) const {
        return peak(op_.components) + 2 * among_diagonals(k, i);
    }
    [[nodiscard]] FLOWGPU_INLINE int precision(int k, int i) const { return scale(k, i) + 1; }
    [[nodiscard]] FLOWGPU_INLINE int share(int k) const { return op_.prepared + k; }
    [[nodiscard]] FLOWGPU_INLINE int peak(int k) const { return share(op_.components) + k; }

    // The temporaries.
    [[nodiscard]] FLOWGPU_INLINE int z(int i) const { return op_.work + i; }
    [[nodiscard]] FLOWGPU_INLINE int log_term(int k) const { return op_.work + features_ + k; }

    [[nodiscard]] FLOWGPU_INLINE V parameter(int position) const {
        return lane_.load(op_.parameters + position);
    }

    [[nodiscard]] FLOWGPU_INLINE V log_sum_exp(int first) const {
        V largest = lane_.load(first);
        for (int k = 1; k < op_.components; ++k) largest = at_least(lane_.load(first + k), largest);
        V total(0);
        for (int k = 0; k < op_.components; ++k)
            total = total + weight(lane_.load(first + k) - largest);
        return add_log_densities(largest, log_positive(total));
    }

    FLOWGPU_INLINE static V weight(V log_weight) {
        return exp2_bounded(at_least(log_weight, V(-80)) * V(1 / ln2));
    }

    /// Solves for z, and returns the log of the component's weighted density.
    [[nodiscard]] FLOWGPU_INLINE V whiten(int k) const {
        V squares(0);
        for (int i = 0; i < features_; ++i) {
            V mean = parameter(loc(k, i));
            const int row = triangle(k, i);
            for (int j = 0; j < before(i); ++j)
                mean = fma(parameter(row + j), lane_.load(z(j)), mean);
            const V white = (lane_.load(op_.x + i) - mean) * lane_.load(precision(k, i));
            lane_.store(z(i), white);
            squares = fma(white, white, squares);
        }
        return fma(V(-0.5), squares, lane_.load(peak(k)));
    }

    [[nodiscard]] FLOWGPU_INLINE V log_density() const {
        for (int k = 0; k < op_.components; ++k) lane_.store(log_term(k), whiten(k));
        return log_sum_exp(log_term(0));
    }

private:
    [[nodiscard]] FLOWGPU_INLINE int among_diagonals(int k, int i) const {
        return (op_.tied ? 0 : k) * op_.diagonals() + (op_.spherical ? 0 : i);
    }

    const Mixture& op_;
    const LaneType& lane_;
    int features_;
};

/// All that does not depend on x.
template <Tile TileType>
FLOWGPU_STEP void mixture_prepare(const TileType tile, const Mixture op) {
    using V = typename TileType::Value;
    tile.for_each(1, [&](auto lane) {
        const MixtureRow<V, decltype(lane)> row(op, lane);
        const V normalizer = row.log_sum_exp(op.parameters);
        for (int k = 0; k < op.components; ++k) {
            V log_scales(0);
            for (int i = 0; i < op.diagonals(); ++i) {
                const V raw = clamp(row.parameter(row.diagonal(k, i)), V(-80), V(80));
                const V scale = exp2_bounded(raw * V(1 / ln2)) + V(op.epsilon);
                lane.store(row.scale(k, i), scale);
                lane.store(row.precision(k, i), V(1) / scale);
                log_scales = log_scales + log_positive(scale);
            }
            const V log_share = row.parameter(k) - normalizer;
            lane.store(row.share(k), row.weight(log_share));
            lane.store(row.peak(k), log_share - fma(log_scales, V(op.spherical ? op.features : 1),
                                                    V(op.features * half_log_two_pi)));
        }
    });
}

/// Adds the log density at x to the ladj, or with `negate` takes it away.
template <Tile TileType>
FLOWGPU_STEP void mixture_density(const TileType tile, const Mixture op) {
    using V = typename TileType::Value;
    tile.for_each(1, [&](auto lane) {
        const V density = MixtureRow<V, decltype(lane)>(op, lane).log_density();
        lane.store(op.ladj, add_log_densities(lane.load(op.ladj), op.negate ? -density : density));
    });
}

/// x from standard normal noise, whose last number picks the component.
template <Tile TileType>
FLOWGPU_STEP void mixture_draw(const TileType tile, const Mixture op) {
    using V = typename TileType::Value;
    tile.for_each(1, [&](auto lane) {
        const MixtureRow<V, decltype(lane)> row(op, lane);
        const V pick = normal_at(lane.load(op.noise + op.features)).cdf;
        V passed(0);
        for (int k = 0; k < op.components; ++k) {
            for (int i = 0; i < op.features; ++i) {
                V x = fma(lane.load(row.scale(k, i)), lane.load(op.noise + i),
                          row.parameter(row.loc(k, i)));
                for (int j = 0; j < row.before(i); ++j)
                    x = fma(row.parameter(row.triangle(k, i) + j), lane.load(op.noise + j), x);
                lane.store(op.x + i, k == 0 ? x : select(pick <= passed, lane.load(op.x + i), x));
            }
            passed = passed + lane.load(row.share(k));
        }
    });
}

/// With v = L^-T z, a component's log density changes by v in its loc, by -v in x, and by
/// v z' - diag(1 / L) in L. Each counts by the component's share of the density.
template <Tile TileType>
FLOWGPU_STEP void mixture_backward(const TileType tile, const Mixture op) {
    using V = typename TileType::Value;
    tile.for_each(1, [&](auto lane) {
        const MixtureRow<V, decltype(lane)> row(op, lane);
        const auto add = [&](int slot, V term) { lane.store(slot, lane.load(slot) + term); };
        const V g = lane.load(op.ladj);
        const V total = row.log_density();
        for (int k = 0; k < op.components; ++k) {
            const V share = g * row.weight(row.whiten(k) - total);
            add(op.g_parameters + k, share - g * lane.load(row.share(k)));
            for (int i = op.features - 1; i >= 0; --i) {  // v takes the place of z, from the end
                const V z = lane.load(row.z(i));
                const V precision = lane.load(row.precision(k, i));
                V v = z;
                for (int j = i + 1; op.full && j < op.features; ++j)
                    v = v - row.parameter(row.triangle(k, j) + i) * lane.load(row.z(j));
                v = v * precision;
                const V pull = share * v;
                for (int j = 0; j < row.before(i); ++j)
                    add(op.g_parameters + row.triangle(k, i) + j, pull * lane.load(row.z(j)));
                lane.store(row.z(i), v);
                add(op.g_parameters + row.loc(k, i), pull);
                add(op.g_parameters + row.diagonal(k, i),
                    (pull * z - share * precision) * (lane.load(row.scale(k, i)) - V(op.epsilon)));
                add(op.g_x + i, -pull);
            }
        }
    });
}

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
