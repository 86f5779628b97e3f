#pragma once

#include "kernels/cuda/transfer.cuh"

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

    template <class Row>
    FLOWGPU_DEVICE void transfer(const Transfer& op, Row row) const {
        transfer_rows(*this, op, row);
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
