#pragma once

#include "kernels/fused/bijection.hpp"
#include "kernels/fused/mixture.hpp"
#include "kernels/fused/movement.hpp"
#include "kernels/fused/network.hpp"
#include "kernels/ode/solver.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

/// What a kernel must be able to run. On CUDA, less means fewer registers.
struct Repertoire {
    bool bijections;
    bool gradients;
};

template <Repertoire Can, Tile TileType>
FLOWGPU_DEVICE void execute(const TileType& tile, const Op& op) {
    if constexpr (Can.bijections && !is_single<typename TileType::Scalar> &&
                  requires { tile.narrow(); }) {
        if (op.narrow) return execute<Repertoire{false, Can.gradients}>(tile.narrow(), op);
        if (op.code == Code::convert) return convert(tile, op.conversion);
    }
    switch (op.code) {
        case Code::gather: return gather(tile, op.shuffle);
        case Code::clear: return clear(tile, op.run);
        case Code::product: return tile.product(op.product);
        case Code::activate: return activate(tile, op.pointwise);
        case Code::multiply: return multiply(tile, op.multiply);
        case Code::normalize: return normalize(tile, op.pointwise);
        default: break;
    }
    if constexpr (Can.gradients) {
        if (op.code == Code::scatter) return scatter(tile, op.shuffle);
        if constexpr (requires { tile.outer_product(op.product); }) {
            if (op.code == Code::transpose) return tile.transpose(op.pointwise);
            if (op.code == Code::outer_product) return tile.outer_product(op.product);
        }
        if (op.code == Code::activate_backward) return activate_backward(tile, op.pointwise);
        if (op.code == Code::normalize_backward) return normalize_backward(tile, op.pointwise);
    }
    if constexpr (Can.bijections) {
        if (op.code == Code::load) return load(tile, op.transfer);
        if (op.code == Code::store) return store(tile, op.transfer);
        if (op.code == Code::draw) return draw(tile, op.draw);
        if (op.code == Code::root_step) return root_step(tile, op.root_step);
        if (op.code == Code::mixture_prepare) return mixture_prepare(tile, op.mixture);
        if (op.code == Code::mixture_density) return mixture_density(tile, op.mixture);
        if (op.code == Code::mixture_draw) return mixture_draw(tile, op.mixture);
        if (op.code == Code::total) return total(tile, op.total);
        if (op.code == Code::bijection) {
            return Bijections::visit(op.bijection.settings.kind, [&]<class Map>(Map) {
                op.bijection.inverse ? apply<Map, true>(tile, op.bijection)
                                     : apply<Map, false>(tile, op.bijection);
            });
        }
    }
    if constexpr (Can.bijections && Can.gradients) {
        if (op.code == Code::mixture_backward) return mixture_backward(tile, op.mixture);
        if (op.code == Code::bijection_backward) {
            return Bijections::visit(op.bijection.settings.kind, [&]<class Map>(Map) {
                apply_backward<Map>(tile, op.bijection);
            });
        }
    }
}

/// Takes a tile through some of a program's operations.
template <Repertoire Can, Tile TileType>
FLOWGPU_DEVICE void interpret(const TileType& tile, Section section) {
    for (int i = section.begin; i < section.end; ++i) {
        const Op& op = tile.program.ops[i];
        if (op.code == Code::repeat && tile.count_zeros(op.repeat.done) > 0) i = op.repeat.target;
        execute<Can>(tile, op);
        tile.barrier();
    }
}

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
