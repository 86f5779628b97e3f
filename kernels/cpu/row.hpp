#pragma once

#include <algorithm>

#include "kernels/cpu/matmul.hpp"
#include "kernels/fused/tile.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

/// A tile of one row, with items across the lanes. It gives no gradients by weights.
template <Real T>
struct CpuRow : TileState<T> {
    using Value = Vector<T>;
    static constexpr int rows = 1;

    /// A lone item moves as a scalar: a vector load would wait for the stores that it overlaps.
    /// Spare lanes copy the first, so that they do not prolong a search for roots.
    struct Cursor {
        T* row;
        int item;
        int active;  ///< lanes that may be stored

        [[nodiscard]] FLOWGPU_INLINE Value load(int slot) const {
            if (active == 1) return of_row(slot);
            const Value items = Value::load(row + slot);
            return select({hn::FirstN(typename Value::Tag{}, active)}, items, of_row(slot));
        }
        [[nodiscard]] FLOWGPU_INLINE Value of_row(int slot) const { return Value(row[slot]); }
        FLOWGPU_INLINE void store(int slot, Value value) const {
            if (active == 1) {
                row[slot] = hn::GetLane(value.raw[0]);
            } else {
                value.store_first(row + slot, active);
            }
        }
    };

    template <class Function>
    void for_each(int count, Function function) const {
        for (int item = 0; item < count; item += Value::width)
            function(Cursor{this->scratch, item, std::min(count - item, Value::width)});
    }

    template <class Function>
    FLOWGPU_INLINE void for_each_number(int count, Function function) const {
        for (int item = 0; item < count; ++item) function(item, 0);
    }

    template <class Function>
    void for_each_row(Function function) const {
        function(0);
    }

    template <class Row>
    FLOWGPU_INLINE void transfer(const Transfer& op, Row row) const {
        const std::int32_t* const slots = this->program.tables + op.table;
        const auto own = row(0);
        for (int column = 0; column < op.count; ++column)
            move_number(own, column, this->scratch[slots[column]]);
    }

    [[nodiscard]] int count_zeros(int slot) const { return this->scratch[slot] == 0 ? 1 : 0; }

    void barrier() const {}

    FLOWGPU_STEP void product(const Product& op) const {
        for (int i = 0; i < op.panels; ++i) {
            const Panel& panel = this->program.panels[op.first_panel + i];
            multiply_row(PanelProduct<T>::of(*this, op, panel), panel.count, op.resumes);
        }
    }
};

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
