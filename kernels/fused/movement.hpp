#pragma once

// Operations that bring numbers into a tile, move them about, and take them out.

#include "kernels/fused/tile.hpp"
#include "kernels/math/random.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

template <Tile TileType>
FLOWGPU_STEP void load(const TileType tile, const Transfer op) {
    using T = typename TileType::Scalar;
    const Array array = tile.launch->arrays[op.array];
    tile.for_each_transfer(op, [&](int row, int begin, int end, int step, auto cell) {
        const bool spare = row >= tile.valid;
        if (array.data == nullptr || (spare && op.cotangent)) {
            for (int column = begin; column < end; column += step) cell(column) = 0;
            return;
        }
        const T* const from = array.row<const T>(tile.first + (spare ? tile.valid - 1 : row));
        for (int column = begin; column < end; column += step) cell(column) = from[column];
    });
}

template <Tile TileType>
FLOWGPU_STEP void store(const TileType tile, const Transfer op) {
    using T = typename TileType::Scalar;
    const Array array = tile.launch->arrays[op.array];
    if (array.data == nullptr) return;
    tile.for_each_transfer(op, [&](int row, int begin, int end, int step, auto cell) {
        if (row >= tile.valid) return;
        const bool failed = op.guard != none && is_nan(tile.slot(op.guard)[row]);
        T* const to = array.row<T>(tile.first + row);
        for (int column = begin; column < end; column += step)
            to[column] = failed ? T(not_a_number) : cell(column);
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
    const std::int64_t first_row = tile.launch->global_row(tile.first);
    tile.for_each_number(op.pairs, [&](int pair, int row) {
        const RandomBits bits = random_bits(seed, Purpose::sample, first_row + row, pair);
        tile.slot(op.first + pair)[row] = unit_interval<T>(bits.a, bits.b);
        tile.slot(op.first + op.pairs + pair)[row] = unit_interval<T>(bits.c, bits.d);
    });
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
