#pragma once

// How rows get into a warp's slots and out of them.

#include "kernels/warp/tile.cuh"

namespace flowgpu::kernels::cuda {

/// What a Transfer's table looks like. The tile has `Fold` runs of rows with `Count` columns each.
/// Unless `Stride` is none, column k of run j is in slot table[0] + j * Stride + k.
template <int Count, int Fold, int Stride>
struct TableShape {};

/// One number, either way. A number that is const is read. A row whose guard is NaN is written as
/// NaN.
template <Real T>
FLOWGPU_DEVICE void move_guarded(const T* row, int column, T& cell, const T* /*guard*/) {
    move_number(row, column, cell);
}
template <Real T>
FLOWGPU_DEVICE void move_guarded(T* row, int column, T& cell, const T* guard) {
    if (row != nullptr) row[column] = guard != nullptr && is_nan(*guard) ? *guard : cell;
}

/// The rows of a launch's arrays, in global memory.
struct LaunchRows {
    template <Real T, int Rows, int Count, int Fold, int Stride>
    FLOWGPU_DEVICE void load(const Warp<T, Rows>& warp, TableShape<Count, Fold, Stride> shape,
                             Transfer op) const {
        move<const T>(warp, shape, op);
    }

    template <Real T, int Rows, int Count, int Fold, int Stride>
    FLOWGPU_DEVICE void store(const Warp<T, Rows>& warp, TableShape<Count, Fold, Stride> shape,
                              Transfer op) const {
        if (warp.launch->arrays[op.array].data != nullptr) move<T>(warp, shape, op);
    }

private:
    /// A whole tile of a dense array is one stretch of memory, which moves in 16-byte pieces
    /// whatever the width of a row.
    template <class Number, Real T, int Rows, int Count, int Fold, int Stride>
    FLOWGPU_DEVICE static void move(const Warp<T, Rows>& warp,
                                    TableShape<Count, Fold, Stride> /*shape*/, Transfer op) {
        constexpr int size = 16 / sizeof(T);
        constexpr int pieces = Fold * Rows * Count / size;
        constexpr bool reads = !std::same_as<Number, T>;
        const Array& array = warp.launch->arrays[op.array];
        const std::int32_t* const table = warp.program.tables + op.table;
        const T* const guard = op.guard == none ? nullptr : warp.slot(op.guard);
        auto* const start = reinterpret_cast<Bundle<T, size>*>(static_cast<T*>(array.data) +
                                                               (array.first + warp.first) * Count);
        if (array.data == nullptr || array.stride != Count || array.repeat != 1 ||
            array.period != 0 || warp.valid != Fold * Rows ||
            reinterpret_cast<std::uintptr_t>(start) % 16 != 0) {
            return move_any<Number, T, Rows>(array, table, warp.scratch, guard, warp.first,
                                             warp.valid, Count, Fold, op.cotangent);
        }
        FLOWGPU_UNROLL_BY(8)
        for (int first = 0; first < pieces; first += 32) {
            const unsigned index = first + warp.lane;
            if (pieces % 32 != 0 && index >= pieces) break;
            Bundle<T, size> piece;
            if (reads) piece = start[index];
            FLOWGPU_UNROLL
            for (int j = 0; j < size; ++j) {
                const unsigned row = (index * size + j) / Count;
                const unsigned column = (index * size + j) % Count;
                const unsigned run = Fold == 1 ? 0 : row / Rows;
                const int slot =
                    Stride == none ? table[run * Count + column] : table[0] + run * Stride + column;
                move_guarded(static_cast<Number*>(piece.at), j, warp.slot(slot)[row - run * Rows],
                             op.guard == none ? nullptr : guard + row);
            }
            if (!reads) start[index] = piece;
        }
    }

    /// Any other tile, a row to a lane. Spare rows read as in fused/movement.hpp.
    template <class Number, Real T, int Rows>
    FLOWGPU_OUT_OF_LINE static void move_any(const Array& array, const std::int32_t* table,
                                             T* slots, const T* guard, std::int64_t first,
                                             int valid, int count, int fold, bool cotangent) {
        FLOWGPU_NO_UNROLL
        for (int row = ptx::lane(); row < fold * Rows; row += 32) {
            const bool left_out = row >= valid && (cotangent || std::same_as<Number, T>);
            Number* const start = array.data == nullptr || left_out
                                      ? nullptr
                                      : array.row<Number>(first + (row < valid ? row : valid - 1));
            FLOWGPU_UNROLL_BY(4)
            for (int column = 0; column < count; ++column) {
                T& cell = slots[table[row / Rows * count + column] * Warp<T, Rows>::slot_pitch +
                                row % Rows];
                move_guarded(start, column, cell, guard == nullptr ? nullptr : guard + row);
            }
        }
    }
};

/// Rows that the lanes of a caller's own kernel hold, by port. With 16 rows to a tile, the two
/// halves of the warp take turns.
template <Real T>
struct LaneRows {
    const T* inputs[port::g_ladj + 1];
    T* outputs[port::g_context + 1];
    int turn;

    template <int Rows, int Count, int Stride>
    FLOWGPU_DEVICE void load(const Warp<T, Rows>& warp, TableShape<Count, 1, Stride> /*shape*/,
                             Transfer op) const {
        move<Count>(warp, inputs[op.array], op);
    }

    template <int Rows, int Count, int Stride>
    FLOWGPU_DEVICE void store(const Warp<T, Rows>& warp, TableShape<Count, 1, Stride> /*shape*/,
                              Transfer op) const {
        move<Count>(warp, outputs[op.array], op);
    }

private:
    template <int Count, int Rows, class Number>
    FLOWGPU_DEVICE void move(const Warp<T, Rows>& warp, Number* own, Transfer op) const {
        if (Rows != 32 && warp.lane / Rows != turn) return;
        const int row = warp.lane % Rows;
        FLOWGPU_UNROLL
        for (int column = 0; column < Count; ++column) {
            move_guarded(own, column, warp.slot(warp.program.tables[op.table + column])[row],
                         op.guard == none ? nullptr : warp.slot(op.guard) + row);
        }
    }
};

}  // namespace flowgpu::kernels::cuda
