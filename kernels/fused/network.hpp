#pragma once

// The parts of a network that are not matrix products.

#include "kernels/fused/tile.hpp"
#include "kernels/math/activations.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

template <Tile TileType>
FLOWGPU_STEP void activate(const TileType tile, const Pointwise op) {
    with_activation(op.activation, [&](auto f) {
        tile.for_each(op.count, [&](auto lane) {
            const auto jet = f(lane.load(op.in + lane.item));
            lane.store(op.out + lane.item, jet.value);
            if (op.slope != none) lane.store(op.slope + lane.item, jet.slope);
        });
    });
}

template <Tile TileType>
FLOWGPU_STEP void multiply(const TileType tile, const Multiply op) {
    using V = typename TileType::Value;
    tile.for_each(op.count, [&](auto lane) {
        const V addend = op.addend == none ? V(0) : lane.load(op.addend + lane.item);
        lane.store(op.out + lane.item,
                   fma(lane.load(op.a + lane.item), lane.load(op.b + lane.item), addend));
    });
}

template <Tile TileType>
FLOWGPU_STEP void activate_backward(const TileType tile, const Pointwise op) {
    with_activation(op.activation, [&](auto f) {
        tile.for_each(op.count, [&](auto lane) {
            const auto jet = f(lane.load(op.in + lane.item));
            auto g = lane.load(op.g_out + lane.item) * jet.slope;
            if (op.g_slope != none) g = fma(lane.load(op.g_slope + lane.item), jet.curvature, g);
            if (op.g_in != op.g_out) g = g + lane.load(op.g_in + lane.item);
            lane.store(op.g_in + lane.item, g);
        });
    });
}

/// Layer normalisation as Zuko has it: the unbiased variance, and no learned scale.
template <Lane V>
struct Moments {
    V mean{0};
    V over_deviation{0};

    template <class LaneType>
    FLOWGPU_INLINE Moments(const LaneType& lane, int first, int count) {
        for (int k = 0; k < count; ++k) mean = mean + lane.load(first + k);
        mean = mean / V(count);
        V squares(0);
        for (int k = 0; k < count; ++k) squares = squares + square(lane.load(first + k) - mean);
        over_deviation = V(1) / sqrt(squares / V(count - 1) + V(1e-5));
    }

    FLOWGPU_INLINE V operator()(V x) const { return (x - mean) * over_deviation; }
};

template <Tile TileType>
FLOWGPU_STEP void normalize(const TileType tile, const Pointwise op) {
    tile.for_each(1, [&](auto lane) {
        const Moments<typename TileType::Value> standard(lane, op.in, op.count);
        for (int k = 0; k < op.count; ++k) lane.store(op.out + k, standard(lane.load(op.in + k)));
    });
}

template <Tile TileType>
FLOWGPU_STEP void normalize_backward(const TileType tile, const Pointwise op) {
    using V = typename TileType::Value;
    tile.for_each(1, [&](auto lane) {
        const Moments<V> standard(lane, op.in, op.count);
        V mean(0);
        V along(0);
        for (int k = 0; k < op.count; ++k) {
            const V g = lane.load(op.g_out + k);
            mean = mean + g;
            along = fma(g, standard(lane.load(op.in + k)), along);
        }
        mean = mean / V(op.count);
        along = along / V(op.count - 1);
        for (int k = 0; k < op.count; ++k) {
            const V g = lane.load(op.g_out + k) - mean - along * standard(lane.load(op.in + k));
            lane.store(op.g_in + k, fma(g, standard.over_deviation, lane.load(op.g_in + k)));
        }
    });
}

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
