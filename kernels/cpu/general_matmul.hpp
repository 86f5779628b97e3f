#pragma once

// The tape's matrix product, on the register blocks of the tile's.

#include "kernels/array/jobs.hpp"
#include "kernels/cpu/matmul.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

/// Rows [first_row, end_row) of one matrix of the batch. A strip of b is copied to stay in L1.
template <Real T>
FLOWGPU_STEP void multiply_matrices(const Matmul job, std::int64_t matrix, std::int64_t first_row,
                                    std::int64_t end_row) {
    using V = Vector<T>;
    constexpr int strip = 2 * V::width;
    constexpr int most_depth = 128;
    const T* const a = static_cast<const T*>(job.a.data) + matrix * job.a.batch_stride;
    const T* const b = static_cast<const T*>(job.b.data) + matrix * job.b.batch_stride;
    T* const out = static_cast<T*>(job.out) + matrix * job.rows * job.columns;
    const auto limited = [](std::int64_t count, int most) {
        return count < most ? static_cast<int>(count) : most;
    };

    alignas(64) T packed[most_depth * strip];
    alignas(64) T result[block_outputs * strip];
    for (std::int64_t k = 0; k < job.depth; k += most_depth) {
        const int depth = limited(job.depth - k, most_depth);
        for (std::int64_t column = 0; column < job.columns; column += strip) {
            const int width = limited(job.columns - column, strip);
            for (int i = 0; i < depth; ++i) {
                const T* const line = b + (k + i) * job.b.row_stride + column * job.b.column_stride;
                for (int j = 0; j < strip; ++j)
                    packed[i * strip + j] = j < width ? line[j * job.b.column_stride] : 0;
            }
            for (std::int64_t row = first_row; row < end_row; row += block_outputs) {
                const int height = limited(end_row - row, block_outputs);
                with_count<block_outputs>(height, [&]<int Height>() {
                    Block<T, Height, 2> block;
                    block.each([](V& sum, int, int) { sum = V(0); });
                    block.accumulate(a + row * job.a.row_stride + k * job.a.column_stride,
                                     job.a.row_stride, job.a.column_stride, packed, strip, depth);
                    block.each([&](V& sum, int s, int at) { sum.store(result + s * strip + at); });
                });
                for (int i = 0; i < height; ++i) {
                    T* const line = out + (row + i) * job.columns + column;
                    const T* const sums = result + i * strip;
                    for (int j = 0; j < width / V::width * V::width; j += V::width) {
                        (k == 0 ? V::load(sums + j) : V::load(line + j) + V::load(sums + j))
                            .store(line + j);
                    }
                    for (int j = width / V::width * V::width; j < width; ++j)
                        line[j] = k == 0 ? sums[j] : line[j] + sums[j];
                }
            }
        }
    }
}

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
