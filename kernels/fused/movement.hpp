#pragma once

// Operations that bring numbers into a tile, move them about, and take them out.

#include "kernels/fused/tile.hpp"
#include "kernels/math/random.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

template <Tile TileType>
FLOWGPU_STEP void load(const TileType tile, const Transfer op) {
    using T = typename TileType::Scalar;
    const Array array = tile.launch->arrays[op.array];
    tile.transfer(op, [&](int row) -> const T* {
        const bool spare = row >= tile.valid;
        if (array.data == nullptr || (spare && op.cotangent)) return nullptr;
        return array.row<const T>(tile.first + (spare ? tile.valid - 1 : row));
    });
}

template <Tile TileType>
FLOWGPU_STEP void store(const TileType tile, const Transfer op) {
    using T = typename TileType::Scalar;
    const Array array = tile.launch->arrays[op.array];
    if (array.data == nullptr) return;
    const auto failed = [&](int row) {
        return op.guard != none && is_nan(tile.slot(op.guard)[row]);
    };
    tile.transfer(op, [&](int row) {
        return row >= tile.valid || failed(row) ? nullptr : array.row<T>(tile.first + row);
    });
    if (op.guard == none) return;
    tile.for_each_row([&](int row) {
        for (int column = 0; row < tile.valid && failed(row) && column < op.count; ++column)
            array.row<T>(tile.first + row)[column] = T(not_a_number);
    });
}

template <Tile TileType>
FLOWGPU_STEP void gather(const TileType tile, const Shuffle op) {
    const std::int32_t* table = tile.program.tables + op.table;
    tile.for_each_number(op.count, [&](int item, int row) {
        tile.slot(op.run + item)[row] = tile.slot(table[item])[row];
    });
}

template <Tile TileType>
FLOWGPU_STEP void scatter(const TileType tile, const Shuffle op) {
    const std::int32_t* table = tile.program.tables + op.table;
    tile.for_each_number(op.count, [&](int item, int row) {
        tile.slot(table[item])[row] += tile.slot(op.run + item)[row];
    });
}

template <Tile TileType>
FLOWGPU_STEP void convert(const TileType tile, const Conversion op) {
    const auto move = [&]<class From, class To>(From, To) {
        tile.for_each_number(op.count, [&](int item, int row) {
            To& to = reinterpret_cast<To*>(tile.slot(op.out + item))[row];
            to = static_cast<To>(reinterpret_cast<const From*>(tile.slot(op.in + item))[row]) +
                 (op.accumulate ? to : 0);
        });
    };
    op.widen ? move(0.0F, 0.0) : move(0.0, 0.0F);
}

template <Tile TileType>
FLOWGPU_STEP void clear(const TileType tile, const Run op) {
    using V = typename TileType::Value;
    tile.for_each(op.count, [&](auto lane) { lane.store(op.first + lane.item, V(0)); });
}

template <Tile TileType>
FLOWGPU_STEP void draw(const TileType tile, const Draw op) {
    using T = typename TileType::Scalar;
    const std::uint64_t seed = tile.launch->seed;
    const auto generate = [&](auto row, int pair) {
        return random_words(seed, Purpose::sample, row, pair);
    };
    const auto keep = [&](int pair, int row, RandomBits bits) {
        tile.slot(op.first + pair)[row] = unit_interval<T>(bits.a, bits.b);
        tile.slot(op.first + op.pairs + pair)[row] = unit_interval<T>(bits.c, bits.d);
    };
    if constexpr (requires { tile.for_each_draw(op.pairs, generate, keep); }) {
        tile.for_each_draw(op.pairs, generate, keep);
    } else {
        const std::uint64_t first_row = tile.launch->global_row(tile.first);
        tile.for_each_number(op.pairs, [&](int pair, int row) {
            keep(pair, row, low_halves(generate(first_row + row, pair)));
        });
    }
    if (!op.normal) return;
    // A lane reads only what its own thread has just written, so no barrier is needed.
    tile.for_each(op.pairs, [&](auto lane) {
        auto first = lane.load(op.first + lane.item);
        auto second = lane.load(op.first + op.pairs + lane.item);
        make_normal(first, second);
        lane.store(op.first + lane.item, first);
        lane.store(op.first + op.pairs + lane.item, second);
    });
}

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
