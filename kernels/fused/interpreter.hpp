#pragma once

#include "kernels/fused/bijection.hpp"
#include "kernels/fused/movement.hpp"
#include "kernels/fused/network.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

template <Tile TileType>
FLOWGPU_DEVICE void execute_backward(const TileType& tile, const Op& op) {
    switch (op.code) {
        case Code::scatter: return scatter(tile, op.shuffle);
        case Code::transpose: return tile.transpose(op.pointwise);
        case Code::outer_product: return tile.outer_product(op.product);
        case Code::activate_backward: return activate_backward(tile, op.pointwise);
        case Code::normalize_backward: return normalize_backward(tile, op.pointwise);
        case Code::bijection_backward:
            return Bijections::visit(op.bijection.settings.kind, [&]<class Map>(Map) {
                apply_backward<Map>(tile, op.bijection);
            });
        default: return;
    }
}

/// Runs one operation. A CUDA kernel without `Gradients` needs fewer registers.
template <bool Gradients, Tile TileType>
FLOWGPU_DEVICE void execute(const TileType& tile, const Op& op) {
    switch (op.code) {
        case Code::load: return load(tile, op.transfer);
        case Code::store: return store(tile, op.transfer);
        case Code::gather: return gather(tile, op.shuffle);
        case Code::clear: return clear(tile, op.run);
        case Code::draw: return draw(tile, op.draw);
        case Code::product: return tile.product(op.product);
        case Code::activate: return activate(tile, op.pointwise);
        case Code::normalize: return normalize(tile, op.pointwise);
        case Code::total: return total(tile, op.total);
        case Code::bijection:
            return Bijections::visit(op.bijection.settings.kind, [&]<class Map>(Map) {
                op.bijection.inverse ? apply<Map, true>(tile, op.bijection)
                                     : apply<Map, false>(tile, op.bijection);
            });
        default:
            if constexpr (Gradients) execute_backward(tile, op);
    }
}

/// Takes a tile through the whole program.
template <bool Gradients, Tile TileType>
FLOWGPU_DEVICE void interpret(const TileType& tile) {
    for (int i = 0; i < tile.program.op_count; ++i) {
        execute<Gradients>(tile, tile.program.ops[i]);
        tile.barrier();
    }
}

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
