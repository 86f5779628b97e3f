#pragma once

#include <algorithm>

#include "kernels/cpu/matmul.hpp"
#include "kernels/cpu/transpose.hpp"
#include "kernels/cpu/words.hpp"
#include "kernels/fused/tile.hpp"
#include "kernels/math/random.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

/// A tile that one thread works through, with rows across the lanes. They fill an even number of
/// vectors.
template <Real T>
struct CpuTile : TileState<T> {
    using Value = Interleaved<T>;
    using V = Vector<T>;
    static constexpr int width = V::width;

    struct Cursor {
        T* rows;
        std::ptrdiff_t pitch;
        int item;
        int active;  ///< lanes that may be stored

        [[nodiscard]] FLOWGPU_INLINE Value load(int slot) const {
            return Value::load(rows + slot * pitch);
        }
        [[nodiscard]] FLOWGPU_INLINE Value of_row(int slot) const { return load(slot); }
        FLOWGPU_INLINE void store(int slot, Value value) const {
            value.store_first(rows + slot * pitch, Value::width > width ? active : width);
        }
    };

    int rows;

    template <class Function>
    void for_each(int count, Function function) const {
        for (int item = 0; item < count; ++item) {
            for (int row = 0; row < rows; row += Value::width)
                function(Cursor{this->scratch + row, this->pitch, item, rows - row});
        }
    }

    template <class Function>
    FLOWGPU_INLINE void for_each_number(int count, Function function) const {
        for (int item = 0; item < count; ++item) {
            for (int row = 0; row < rows; row += width) {
#pragma omp simd
                for (int lane = 0; lane < width; ++lane) function(item, row + lane);
            }
        }
    }

    /// `for_each_number`, with the bits that `generate(row, item)` gives as a third argument.
    template <class Generate, class Function>
    FLOWGPU_INLINE void for_each_draw(int count, Generate generate, Function function) const {
        for (int item = 0; item < count; ++item) {
            for (int row = 0; row < rows; row += Words::width) {
                const FourWords<Words> words = generate(
                    Words::counting_from(this->launch->global_row(this->first) + row), item);
                std::uint64_t a[Words::width], b[Words::width], c[Words::width], d[Words::width];
                words.a.store(a);
                words.b.store(b);
                words.c.store(c);
                words.d.store(d);
                for (int first = 0; first < std::min(Words::width, rows); first += width) {
#pragma omp simd
                    for (int i = first; i < first + width; ++i)
                        function(item, row + i, low_halves({a[i], b[i], c[i], d[i]}));
                }
            }
        }
    }

    template <class Row>
    FLOWGPU_INLINE void transfer(const Transfer& op, Row row) const {
        const Array& array = this->launch->arrays[op.array];
        const std::ptrdiff_t stride = array.stride;
        const bool regular = array.data != nullptr && array.repeat == 1 && array.period == 0;
        const std::int32_t* const slots = this->program.tables + op.table;
        for (int first = 0; first < rows; first += width) {
            const auto cells = [&](int column) { return this->slot(slots[column]) + first; };
            const bool whole =
                regular && first + width <= this->valid &&
                (op.guard == none || !any(is_nan(V::load(this->slot(op.guard) + first))));
            const auto start = row(first);
            if (whole && op.count >= Columns<T>::count) {
                for (int column = 0; column < op.count; column += Columns<T>::count) {
                    const int from =
                        std::min(column, op.count - Columns<T>::count);  // the last overlap
                    move_columns([&](int lane) { return start + lane * stride + from; },
                                 [&](int i) { return cells(from + i); });
                }
            } else if (whole && stride == 1 && op.count == 1) {
                move_vector(start, cells(0));
            } else {
                for (int lane = 0; lane < width; ++lane) {
                    const auto own = whole ? start + lane * stride : row(first + lane);
                    for (int column = 0; column < op.count; ++column)
                        move_number(own, column, cells(column)[lane]);
                }
            }
        }
    }

    template <class Function>
    void for_each_row(Function function) const {
        for (int row = 0; row < rows; ++row) function(row);
    }

    /// How many rows hold 0 in a slot.
    [[nodiscard]] int count_zeros(int slot) const {
        int zeros = 0;
        for (int row = 0; row < rows; ++row) zeros += this->slot(slot)[row] == 0 ? 1 : 0;
        return zeros;
    }

    [[nodiscard]] CpuTile<float> narrow() const { return {this->narrow_state(), rows}; }

    void barrier() const {}

    FLOWGPU_STEP void product(const Product op) const {
        const CpuTile tile = *this;  // a local copy cannot be changed by the stores
        for (int i = 0; i < op.panels; ++i) {
            const Panel panel = tile.program.panels[op.first_panel + i];
            multiply_rows(PanelProduct<T>::of(tile, op, panel), panel.count, tile.rows);
        }
    }

    FLOWGPU_STEP void outer_product(const Product op) const {
        const CpuTile tile = *this;
        for (int i = 0; i < op.panels; ++i) {
            const Panel panel = tile.program.panels[op.first_panel + i];
            T* const gradient = tile.partial_gradients + panel.data;
            const T* const g_out = tile.slot(op.out + panel.out);
            with_count<block_outputs>(panel.count, [&]<int Outputs>() {
                Block<T, Outputs, 1> biases;
                biases.each([](V& sum, int, int) { sum = V(0); });
                for (int row = 0; row < tile.rows; row += width) {
                    biases.each([&](V& sum, int s, int) {
                        sum = sum + V::load(g_out + s * tile.pitch + row);
                    });
                }
                biases.each([&](V& sum, int s, int) { gradient[s] += sum.sum(); });
                add_outer_product<Outputs>(gradient + round_up(Outputs, width),
                                           round_up(panel.depth, width), g_out, tile.pitch,
                                           tile.slot(op.in) + panel.in, op.in_pitch, tile.rows);
            });
        }
    }

    /// Writes the `count` slots at `in` as [row][unit], with units padded to whole vectors.
    FLOWGPU_STEP void transpose(const Pointwise op) const {
        const CpuTile tile = *this;
        const std::ptrdiff_t padded = round_up(op.count, width);
        for (int unit = 0; unit < padded; unit += width) {
            for (int row = 0; row < tile.rows; row += Columns<T>::count) {
                move_columns([&](int i) -> const T* { return tile.slot(op.in + unit + i) + row; },
                             [&](int i) { return tile.slot(op.out) + (row + i) * padded + unit; });
            }
        }
    }

private:
    FLOWGPU_INLINE static void move_vector(const T* column, T* cells) {
        V::load(column).store(cells);
    }
    FLOWGPU_INLINE static void move_vector(T* column, T* cells) { V::load(cells).store(column); }

    /// From the rows to the vectors at `column(i)` if the rows are const, and else the other way.
    template <class Row, class Column>
    FLOWGPU_INLINE static void move_columns(Row row, Column column) {
        constexpr bool reading = std::same_as<decltype(row(0)), const T*>;
        Columns<T> columns;
        if constexpr (reading) columns = Columns<T>::read(row);
        FLOWGPU_UNROLL
        for (int i = 0; i < Columns<T>::count; ++i) {
            if constexpr (reading) columns.at[i].store(column(i));
            if constexpr (!reading) columns.at[i] = V::load(column(i));
        }
        if constexpr (!reading) columns.write(row);
    }
};

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
