#pragma once

// How the threads of a block or a grid share the moving of rows into and out of a tile.

#include "kernels/cuda/matmul.cuh"

namespace flowgpu::kernels::cuda {

template <Real T>
inline constexpr int piece_size = 16 / sizeof(T);

/// Moves the 16 bytes at `piece`, as `move_number` would. `cell(j)` is the place of its number j.
/// Floats 4 slots apart share banks, so a thread that is `turned` starts in the middle.
template <class Number, class Cell>
FLOWGPU_DEVICE void move_piece(Number* piece, bool turned, Cell cell) {
    using T = std::remove_const_t<Number>;
    constexpr int size = piece_size<T>;
    using Piece = Bundle<T, size>;
    const auto turn = [&](const Piece& from) {
        Piece to;
        FLOWGPU_UNROLL
        for (int j = 0; j < size; ++j) to.at[j] = turned ? from.at[j ^ (size / 2)] : from.at[j];
        return to;
    };
    Piece numbers;
    if constexpr (std::is_const_v<Number>) {
        const Piece read = *reinterpret_cast<const Piece*>(piece);
        numbers = turn(read);
    }
    FLOWGPU_UNROLL
    for (int j = 0; j < size; ++j)
        move_number(static_cast<Number*>(numbers.at), j, cell(turned ? j ^ (size / 2) : j));
    if constexpr (!std::is_const_v<Number>) {
        const Piece written = turn(numbers);
        *reinterpret_cast<Piece*>(piece) = written;
    }
}

/// Rows that are aligned move in pieces: a warp takes 32 bytes, a whole sector, of each of 16 rows.
/// Of other rows it takes 4 columns of 8. Either way, neighbouring slots meet in no bank.
template <class TileType, class Row>
FLOWGPU_DEVICE void transfer_rows(const TileType& tile, const Transfer& op, Row row) {
    using T = typename TileType::Scalar;
    const Array& array = tile.launch->arrays[op.array];
    const int count = op.count / tile.program.fold;
    const int rows = tile.program.fold * tile.rows;
    const bool aligned = count % piece_size<T> == 0 && array.stride % piece_size<T> == 0 &&
                         reinterpret_cast<std::uintptr_t>(array.data) % 16 == 0;
    const int each = aligned ? piece_size<T> : 1;
    // A team of 1, 2 or 4 neighbouring threads works on a row. Spare teams take its further
    // columns.
    const int shift = count == each ? 0 : aligned ? 1 : 2;
    const int member = tile.thread & ((1 << shift) - 1);
    const int teams = tile.threads >> shift;
    const int teams_a_row = teams > rows ? teams / rows : 1;
    FLOWGPU_NO_UNROLL
    for (int i = tile.thread >> shift; i < teams_a_row * rows; i += teams) {
        const auto start = row(i % rows);
        const std::int32_t* const slots =
            tile.program.tables + op.table + i % rows / tile.rows * count;
        FLOWGPU_NO_UNROLL
        for (int column = ((i / rows << shift) + member) * each; column < count;
             column += (teams_a_row << shift) * each) {
            const auto cell = [&](int j) -> T& {
                return tile.slot(slots[column + j])[i % tile.rows];
            };
            if (aligned && start != nullptr) {
                move_piece(start + column, is_single<T> && member == 1, cell);
                continue;
            }
            FLOWGPU_NO_UNROLL
            for (int j = 0; j < each; ++j) move_number(start, column + j, cell(j));
        }
    }
}

}  // namespace flowgpu::kernels::cuda
