#pragma once

// Turns rows in memory into vectors of columns, and back, 16 bytes of each row at a time.

#include "kernels/cpu/vector.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

/// A few neighbouring columns of as many rows as a vector has lanes. `row(i)` points at row i's.
template <Real T>
struct Columns {
    using Tag = typename Vector<T>::Tag;
    static constexpr int count = 16 / sizeof(T);

    Vector<T> at[count];

    template <class Row>
    FLOWGPU_INLINE static Columns read(Row row) {
        Columns rows;
        FLOWGPU_UNROLL
        for (int i = 0; i < count; ++i) rows.at[i] = load(Tag{}, row, i);
        return rows.transposed();
    }

    template <class Row>
    FLOWGPU_INLINE void write(Row row) const {
        const Columns rows = transposed();
        FLOWGPU_UNROLL
        for (int i = 0; i < count; ++i) store(Tag{}, rows.at[i].raw[0], row, i);
    }

private:
    /// Transposes each 16-byte square by itself, which needs no shuffle across the vector.
    [[nodiscard]] FLOWGPU_INLINE Columns transposed() const {
        const auto zip = [](const Columns& from) {
            Columns to;
            FLOWGPU_UNROLL
            for (int i = 0; i < count / 2; ++i) {
                const auto first = from.at[i].raw[0];
                const auto second = from.at[i + count / 2].raw[0];
                to.at[2 * i] = hn::InterleaveLower(Tag{}, first, second);
                to.at[2 * i + 1] = hn::InterleaveUpper(Tag{}, first, second);
            }
            return to;
        };
        return count == 2 ? zip(*this) : zip(zip(*this));
    }

    /// Rows first, first + count, first + 2 count and so on, side by side.
    template <class Part, class Row>
    FLOWGPU_INLINE static hn::Vec<Part> load(Part part, Row row, int first) {
        constexpr int lanes = hn::MaxLanes(Part{});
        if constexpr (lanes == count) {
            return hn::LoadU(part, row(first));
        } else {
            const hn::Half<Part> half;
            return hn::Combine(part, load(half, row, first + lanes / 2), load(half, row, first));
        }
    }

    template <class Part, class Row>
    FLOWGPU_INLINE static void store(Part part, hn::Vec<Part> rows, Row row, int first) {
        constexpr int lanes = hn::MaxLanes(Part{});
        if constexpr (lanes == count) {
            hn::StoreU(rows, part, row(first));
        } else {
            const hn::Half<Part> half;
            store(half, hn::LowerHalf(half, rows), row, first);
            store(half, hn::UpperHalf(half, rows), row, first + lanes / 2);
        }
    }
};

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
