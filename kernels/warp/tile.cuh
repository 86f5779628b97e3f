#pragma once

// A warp owns 16 or 32 rows from their load to their store, so rows need no barrier of the block.

#include "kernels/fused/tile.hpp"
#include "kernels/warp/products.cuh"

namespace flowgpu::kernels::cuda {

template <Real T>
struct CursorWithWork : ScalarCursor<T> {
    const T* parameters;
    T* work;

    [[nodiscard]] FLOWGPU_DEVICE T parameter(int k) const { return parameters[k * this->pitch]; }
};

/// The slots of a warp as a Tile: a lane has a row, and with 16 rows each half of the warp takes
/// items of its own. A loop over the items makes `Trips` trips of `Unroll` rounds.
template <Real T, int Rows, int Trips, int Unroll>
struct RowTile : TileState<T> {
    using Value = T;

    int lane;

    template <class Function>
    FLOWGPU_DEVICE void for_each_number(int count, Function function) const {
        const auto make_trip = [&](int trip) {
            unrolled<Unroll>([&](int round) {
                const int item =
                    (trip * Unroll + round) * (32 / Rows) + (Rows == 32 ? 0 : lane / Rows);
                if (item < count) function(item, lane % Rows);
            });
        };
        if constexpr (Trips == 1) {
            make_trip(0);
        } else {
            FLOWGPU_NO_UNROLL
            for (int trip = 0; trip < Trips; ++trip) make_trip(trip);
        }
    }

    template <class Function>
    FLOWGPU_DEVICE void for_each(int count, Function function) const {
        for_each_number(count, [&](int item, int row) {
            function(ScalarCursor<T>{this->scratch + row, this->pitch, item});
        });
    }
};

/// The same for a bijection, whose `Count` temporaries stay in registers. Unless `results` is none,
/// they end up in the slots from there on, as a backward pass needs.
template <Real T, int Rows, int Trips, int Unroll, int Count>
struct BijectionTile : RowTile<T, Rows, Trips, Unroll> {
    int parameters, results;

    template <class Function>
    FLOWGPU_DEVICE void for_each(int count, Function function) const {
        RowTile<T, Rows, Trips, Unroll>::for_each(count, [&](ScalarCursor<T> cursor) {
            // From one pointer each, the compiler sees that the parameters are at constant offsets.
            const auto run_at = [&](int first) {
                return cursor.row + (first + cursor.item * Count) * cursor.pitch;
            };
            T work[Count] = {};
            function(CursorWithWork<T>{cursor, run_at(parameters), work});
            if (results == none) return;
            unrolled<Count>([&](int k) { run_at(results)[k * cursor.pitch] = work[k]; });
        });
    }
};

/// What generated code works with: the slots and the stash of a warp, both in shared memory.
template <Real T, int Rows>
struct Warp : TileState<T> {
    static constexpr int rows = Rows;
    static constexpr int own = Rows / 8;  ///< how many rows a thread has in Columns
    /// The padding puts the units that a quarter warp reads at once in different banks.
    static constexpr int slot_pitch = Rows + 16 / static_cast<int>(sizeof(T));

    int lane;
    std::uint32_t* stash;  ///< where values wait that the registers have no room for

    /// The slots as numbers of type U: float in a float64 program means its narrow slots.
    template <Real U>
    [[nodiscard]] FLOWGPU_DEVICE TileState<U> state() const {
        if constexpr (std::same_as<U, T>) {
            return *this;
        } else {
            return this->narrow_state();
        }
    }

    template <Real U, int Trips, int Unroll>
    [[nodiscard]] FLOWGPU_DEVICE RowTile<U, Rows, Trips, Unroll> by_rows() const {
        return {state<U>(), lane};
    }

    template <int Trips, int Unroll, int Count>
    [[nodiscard]] FLOWGPU_DEVICE BijectionTile<T, Rows, Trips, Unroll, Count> with_work(
        int parameters, int results) const {
        return {by_rows<T, Trips, Unroll>(), parameters, results};
    }

    FLOWGPU_DEVICE void clear(int first, int count) const {
        FLOWGPU_NO_UNROLL
        for (int i = lane; i < count * slot_pitch * static_cast<int>(sizeof(T)) / 16; i += 32)
            reinterpret_cast<Word*>(this->slot(first))[i] = {};
    }

    [[nodiscard]] FLOWGPU_DEVICE bool any_zero(int slot) const {
        return ptx::any(this->slot(slot)[lane % Rows] == 0);
    }

    /// Units [begin, end) of the 8 from `slot` on. The others may be anything, and read as 0.
    template <Real U>
    [[nodiscard]] FLOWGPU_DEVICE Columns<U, own> load(int slot, int begin = 0, int end = 8) const {
        Bundle<U, own> units[2] = {};
        unrolled<2>([&](int c) {
            if (within(c, begin, end)) units[c] = *place<U>(slot, c);
        });
        return Columns<U, own>::of([&](int c, int r) { return units[c].at[r]; });
    }

    template <Real U>
    FLOWGPU_DEVICE void store(const Columns<U, own>& columns, int slot, int begin = 0,
                              int end = 8) const {
        unrolled<2>([&](int c) {
            Bundle<U, own> unit;
            unrolled<own>([&](int r) { unit.at[r] = columns.at[c][r]; });
            if (within(c, begin, end)) *place<U>(slot, c) = unit;
        });
    }

    /// Units [begin, end) of `fresh`, and the others of `old`.
    [[nodiscard]] FLOWGPU_DEVICE Columns<float, own> merge(const Columns<float, own>& fresh,
                                                           const Columns<float, own>& old,
                                                           int begin, int end) const {
        return Columns<float, own>::of(
            [&](int c, int r) { return within(c, begin, end) ? fresh.at[c][r] : old.at[c][r]; });
    }

    /// A thread reads back only what it has put there, so the stash needs no barrier. `place`
    /// counts a thread's 4-byte words.
    template <class Value>
    FLOWGPU_DEVICE void put(int place, const Value& value) const {
        const auto words = __builtin_bit_cast(Words<Value>, value);
        each_piece<Value>(place, [&]<int Size>(Bundle<std::uint32_t, Size>& kept, int first) {
            Bundle<std::uint32_t, Size> piece;
            unrolled<Size>([&](int i) { piece.at[i] = words.at[first + i]; });
            kept = piece;
        });
    }

    template <class Value>
    [[nodiscard]] FLOWGPU_DEVICE Value get(int place) const {
        Words<Value> words{};
        each_piece<Value>(place, [&]<int Size>(Bundle<std::uint32_t, Size>& kept, int first) {
            const Bundle<std::uint32_t, Size> piece = kept;
            unrolled<Size>([&](int i) { words.at[first + i] = piece.at[i]; });
        });
        return __builtin_bit_cast(Value, words);
    }

private:
    template <class Value>
    struct Words {
        std::uint32_t at[sizeof(Value) / 4];
    };

    [[nodiscard]] FLOWGPU_DEVICE bool within(int c, int begin, int end) const {
        const int unit = 2 * (lane & 3) + c;
        return unit >= begin && unit < end;
    }

    template <Real U>
    [[nodiscard]] FLOWGPU_DEVICE Bundle<U, own>* place(int slot, int c) const {
        return reinterpret_cast<Bundle<U, own>*>(state<U>().slot(slot + 2 * (lane & 3) + c)) +
               (lane >> 2);
    }

    template <class Value, class Function>
    FLOWGPU_DEVICE void each_piece(int place, Function function) const {
        constexpr int size = Value::words;
        unrolled<size / 4>([&](int i) {
            function(
                reinterpret_cast<Bundle<std::uint32_t, 4>*>(stash + 32 * (place + 4 * i))[lane],
                4 * i);
        });
        if constexpr (size % 4 != 0)
            function(
                reinterpret_cast<Bundle<std::uint32_t, 2>*>(stash + 32 * (place + size - 2))[lane],
                size - 2);
    }
};

}  // namespace flowgpu::kernels::cuda
