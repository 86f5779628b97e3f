#pragma once

#include "kernels/cuda/matmul.cuh"

namespace flowgpu::kernels::cuda {

/// A tile whose numbers are dealt out to `threads` threads. A warp gets 32 rows of one item.
template <Real T>
struct ThreadTile : TileState<T> {
    using Value = T;

    int rows;  ///< a multiple of 32
    int thread;
    int threads;

    template <class Function>
    FLOWGPU_DEVICE void for_each_number(int count, Function function) const {
        FLOWGPU_NO_UNROLL
        for (int i = thread; i < count * rows; i += threads) function(i / rows, i % rows);
    }

    template <class Function>
    FLOWGPU_DEVICE void for_each(int count, Function function) const {
        for_each_number(count, [&](int item, int row) {
            function(ScalarCursor<T>{this->scratch + row, this->pitch, item});
        });
    }

    /// Rows that are aligned move 16 bytes at a time: a warp takes 32 bytes of each of 16 rows, so
    /// whole sectors. Of other rows it takes 4 columns of 8. Either way, no bank is hit twice.
    template <class Row>
    FLOWGPU_DEVICE void transfer(const Transfer& op, Row row) const {
        using Piece = Bundle<T, 16 / sizeof(T)>;
        constexpr int size = 16 / sizeof(T);
        const Array& array = this->launch->arrays[op.array];
        const int count = op.count / this->program.fold;
        const bool aligned =
            count % size == 0 && array.stride % size == 0 && reinterpret_cast<std::uintptr_t>(array.data) % 16 == 0;
        const int across = count == 1 || (aligned && count == size) ? 1 : aligned ? 2 : 4;
        const int step = across * (aligned ? size : 1);
        // A row's columns are dealt out in turn to the threads that are left over.
        const int all_rows = this->program.fold * rows;
        const int teams = threads / across > all_rows ? threads / across / all_rows : 1;
        FLOWGPU_NO_UNROLL
        for (int i = thread / across; i < teams * all_rows; i += threads / across) {
            const auto start = row(i % all_rows);
            const std::int32_t* const slots = this->program.tables + op.table + i % all_rows / rows * count;
            const auto cell = [&](int column) -> T& { return this->slot(slots[column])[i % rows]; };
            FLOWGPU_NO_UNROLL
            for (int column = i / all_rows * step + thread % across * (step / across); column < count;
                 column += teams * step) {
                if (!aligned || start == nullptr) {
                    for (int j = 0; j < step / across; ++j) move_number(start, column + j, cell(column + j));
                    continue;
                }
                // Slots 4 apart share banks, so a row's second thread starts in the middle of its piece.
                const int turn = is_single<T> ? 2 * (thread % across) : 0;
                Piece piece;
                if constexpr (std::same_as<decltype(start), const T* const>) {
                    piece = *reinterpret_cast<const Piece*>(start + column);
                    FLOWGPU_UNROLL
                    for (int j = 0; j < size; ++j)
                        cell(column + (j ^ turn)) = turn == 0 ? piece.at[j] : piece.at[j ^ size / 2];
                } else {
                    Piece turned;
                    FLOWGPU_UNROLL
                    for (int j = 0; j < size; ++j) turned.at[j] = cell(column + (j ^ turn));
                    FLOWGPU_UNROLL
                    for (int j = 0; j < size; ++j) piece.at[j] = turn == 0 ? turned.at[j] : turned.at[j ^ size / 2];
                    *reinterpret_cast<Piece*>(start + column) = piece;
                }
            }
        }
    }

    template <class Function>
    FLOWGPU_DEVICE void for_each_row(Function function) const {
        if (thread < rows) function(thread);
    }

    /// Tensor cores and cuBLAS read either orientation, so programs for them do not transpose.
    FLOWGPU_DEVICE void transpose(const Pointwise& /*op*/) const {}
};

/// 32 rows in the shared memory of one block. Each warp takes its own panels of a product.
template <Real T>
struct BlockTile : ThreadTile<T> {
    bool tf32;

    FLOWGPU_DEVICE void barrier() const { __syncthreads(); }

    [[nodiscard]] FLOWGPU_DEVICE BlockTile<float> narrow() const {
        return {{this->narrow_state(), this->rows, this->thread, this->threads}, tf32};
    }

    /// How many rows hold 0 in a slot. It is also a barrier.
    [[nodiscard]] FLOWGPU_DEVICE int count_zeros(int slot) const {
        return __syncthreads_count(this->thread < tile_rows && this->slot(slot)[this->thread] == 0);
    }

    FLOWGPU_DEVICE void product(const Product& op) const {
        for_each_panel(
            op, [&](const Panel& panel) { WarpProducts<T>(*this, tf32).product(op, panel); });
    }

    FLOWGPU_DEVICE void outer_product(const Product& op) const {
        for_each_panel(
            op, [&](const Panel& panel) { WarpProducts<T>(*this, tf32).outer_product(op, panel); });
    }

private:
    template <class Function>
    FLOWGPU_DEVICE void for_each_panel(const Product& op, Function function) const {
        for (int i = this->thread / warp_size; i < op.panels; i += this->threads / warp_size) {
            const Panel panel = this->program.panels[op.first_panel + i];
            function(panel);
        }
    }
};

}  // namespace flowgpu::kernels::cuda
