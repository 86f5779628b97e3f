#pragma once

#include "kernels/fused/launch.hpp"
#include "kernels/math/lane.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

/// What every back end's tile holds. Slot s of row r is scratch[s * pitch + r].
template <Real T>
struct TileState {
    using Scalar = T;

    ProgramView program;
    const Launch* launch;
    T* scratch;
    T* partial_gradients;
    std::int64_t first;  ///< the launch's row that is row 0 here
    int valid;           ///< how many rows belong to the launch; the rest are spare
    int pitch;

    [[nodiscard]] FLOWGPU_INLINE T* slot(int index) const { return scratch + index * pitch; }

    /// The same slots, each holding float32 at its start.
    [[nodiscard]] FLOWGPU_INLINE TileState<float> narrow_state() const {
        ProgramView narrow = program;
        narrow.weights = program.narrow_weights;
        return {narrow,
                launch,
                reinterpret_cast<float*>(scratch),
                reinterpret_cast<float*>(partial_gradients + program.narrow_gradients),
                first,
                valid,
                pitch * (std::same_as<T, double> ? 2 : 1)};
    }
};

/// A lane of one row.
template <Real T>
struct ScalarCursor {
    T* row;
    std::int32_t pitch;
    int item;

    [[nodiscard]] FLOWGPU_INLINE T load(int slot) const { return row[slot * pitch]; }
    [[nodiscard]] FLOWGPU_INLINE T of_row(int slot) const { return load(slot); }
    FLOWGPU_INLINE void store(int slot, T value) const { row[slot * pitch] = value; }
};

/// A row that is const is read, and any other is written. A null one reads as 0, or is skipped.
template <Real T>
FLOWGPU_INLINE void move_number(const T* row, int column, T& cell) {
    cell = row == nullptr ? 0 : row[column];
}
template <Real T>
FLOWGPU_INLINE void move_number(T* row, int column, T& cell) {
    if (row != nullptr) row[column] = cell;
}

/// A back end's view of a tile of rows.
///
/// `for_each(count, f)` calls `f(lane)` for items 0 to count - 1 of every row. A lane has `item`,
/// `load(slot)` and `store(slot, value)`. In a tile of one row, a lane spans consecutive items, so
/// slots must step by 1 with the item; `of_row(slot)` reads a slot that does not.
///
/// `for_each_number(count, f)` calls `f(item, row)` likewise, one number at a time, and
/// `for_each_row(f)` calls `f(row)`.
///
/// An interpreter's tile also has `product`, `barrier` and `transfer(op, row)`, which moves numbers
/// between the tile and the rows at `row(i)` as `move_number` does. One that trains has `transpose`
/// and `outer_product`, and one that mixes precisions has `narrow()`.
template <class T>
concept Tile = Lane<typename T::Value> && requires(const T tile) {
    { tile.scratch } -> std::convertible_to<typename T::Scalar*>;
};

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
