#pragma once

// Matrix products on a tile. Every output is its bias plus its terms in the order of the inputs,
// in each of these kernels, which is why a row's bits do not depend on the batch around it.

#include <utility>

#include "kernels/cpu/vector_math.hpp"
#include "kernels/fused/tile.hpp"
#include "kernels/math/activations.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

inline constexpr int block_outputs = 6;
/// Vectors of weights that the one-row kernel sums side by side.
inline constexpr int row_vectors = 8;

/// Calls `function.template operator()<N>()` with N = count, from 1 to Max.
template <int Max, class Function>
FLOWGPU_INLINE void with_count(int count, Function function) {
    [&]<int... N>(std::integer_sequence<int, N...>) {
        static_cast<void>(
            ((count == N + 1 && (function.template operator()<N + 1>(), true)) || ...));
    }(std::make_integer_sequence<int, Max>{});
}

/// A block of sums that fills the registers: `Scalars` broadcast numbers by `Vectors` vectors.
template <Real T, int Scalars, int Vectors>
struct Block {
    using V = Vector<T>;

    V sums[Scalars][Vectors];

    template <class Function>
    FLOWGPU_INLINE void each(Function function) {
        FLOWGPU_UNROLL
        for (int s = 0; s < Scalars; ++s) {
            FLOWGPU_UNROLL
            for (int v = 0; v < Vectors; ++v) function(sums[s][v], s, v * V::width);
        }
    }

    /// Adds scalars[k * scalar_step + s * scalar_stride] * vectors[k * vector_step + ...] over k.
    /// The shorter side stays in registers while the longer one streams past.
    FLOWGPU_INLINE void accumulate(const T* scalars, std::ptrdiff_t scalar_stride,
                                   std::ptrdiff_t scalar_step, const T* vectors,
                                   std::ptrdiff_t vector_step, int depth) {
#pragma GCC unroll 2
        for (int k = 0; k < depth; ++k, scalars += scalar_step, vectors += vector_step) {
            constexpr bool hold_vectors = Vectors <= Scalars;
            constexpr int held = hold_vectors ? Vectors : Scalars;
            const auto scalar = [&](int s) { return V(scalars[s * scalar_stride]); };
            const auto vector = [&](int v) { return V::load(vectors + v * V::width); };
            V kept[held];
            FLOWGPU_UNROLL
            for (int i = 0; i < held; ++i) kept[i] = hold_vectors ? vector(i) : scalar(i);
            FLOWGPU_UNROLL
            for (int j = 0; j < Scalars + Vectors - held; ++j) {
                V passing = hold_vectors ? scalar(j) : vector(j);
                if constexpr (held > 1) keep_in_register(passing);
                FLOWGPU_UNROLL
                for (int i = 0; i < held; ++i) {
                    V& sum = hold_vectors ? sums[j][i] : sums[i][j];
                    sum = fma(kept[i], passing, sum);
                }
            }
        }
    }

private:
    /// Stops the compiler from folding the load into each of its uses, which would repeat it.
    FLOWGPU_INLINE static void keep_in_register([[maybe_unused]] V& value) {
#if HWY_TARGET <= HWY_SSSE3
        asm("" : "+v"(value.raw[0].raw));
#endif
    }
};

/// The memory of one panel's product.
template <Real T>
struct PanelProduct {
    const T* weights;  ///< biases, then [input][output]
    const T* in;
    const T* addend;  ///< or null
    T* out;
    std::ptrdiff_t pitch;
    int depth;
    Activation rectifier;

    FLOWGPU_INLINE static PanelProduct of(const TileState<T>& tile, const Product& op,
                                          const Panel& panel) {
        return {static_cast<const T*>(tile.program.weights) + panel.data,
                tile.slot(op.in + panel.in),
                op.addend == none ? nullptr : tile.slot(op.addend + panel.out),
                tile.slot(op.out + panel.out),
                tile.pitch,
                panel.depth,
                op.rectifier};
    }

    /// Adds the addend, rectifies and stores. `place(s, offset)` is where a sum goes.
    template <class BlockType, class Place, class Store>
    FLOWGPU_INLINE void finish(BlockType& block, Place place, Store store) const {
        using V = Vector<T>;
        if (addend != nullptr) {
            block.each([&](V& sum, int s, int at) { sum = sum + V::load(addend + place(s, at)); });
        }
        if (rectifier == Activation::relu) {
            block.each([](V& sum, int, int) { sum = rectify(Activation::relu, sum); });
        } else if (rectifier == Activation::leaky_relu) {
            block.each([](V& sum, int, int) { sum = rectify(Activation::leaky_relu, sum); });
        }
        block.each([&](V& sum, int s, int at) { store(sum, place(s, at)); });
    }
};

/// `Outputs` outputs for `Vectors` vectors of rows at a time, over all the tile's rows.
template <int Outputs, int Vectors, Real T>
FLOWGPU_INLINE void multiply_rows(const PanelProduct<T>& p, int rows) {
    using V = Vector<T>;
    for (int row = 0; row < rows; row += Vectors * V::width) {
        Block<T, Outputs, Vectors> block;
        block.each([&](V& sum, int s, int) { sum = V(p.weights[s]); });
        block.accumulate(p.weights + Outputs, 1, Outputs, p.in + row, p.pitch, p.depth);
        p.finish(
            block, [&](int s, int at) { return s * p.pitch + row + at; },
            [&](V sum, std::ptrdiff_t at) { sum.store(p.out + at); });
    }
}

template <Real T>
FLOWGPU_INLINE void multiply_rows(const PanelProduct<T>& p, int outputs, int rows) {
    with_count<block_outputs>(outputs, [&]<int Outputs>() {
        if constexpr (Outputs * 5 + 1 <= vector_registers) {
            if (rows % (4 * Vector<T>::width) == 0) return multiply_rows<Outputs, 4>(p, rows);
        }
        multiply_rows<Outputs, 2>(p, rows);
    });
}

/// One row, with outputs across the lanes.
template <Real T>
FLOWGPU_INLINE void multiply_row(const PanelProduct<T>& p, int outputs, bool resumes) {
    using V = Vector<T>;
    const T* const start = resumes ? p.out : p.weights;
    with_count<row_vectors>(ceil_div(outputs, V::width), [&]<int Vectors>() {
        constexpr int padded = Vectors * V::width;
        Block<T, 1, Vectors> block;
        block.each([&](V& sum, int, int at) { sum = V::load(start + at); });
        block.accumulate(p.in, 0, 1, p.weights + padded, padded, p.depth);
        p.finish(
            block, [](int, int at) { return at; },
            [&](V sum, int at) { sum.store_first(p.out + at, outputs - at); });
    });
}

/// gradient[s][i] += sum over r of g_out[s][r] * transposed[r][i], for `Outputs` outputs s.
template <int Outputs, Real T>
FLOWGPU_INLINE void add_outer_product(T* gradient, int padded_depth, const T* g_out, int pitch,
                                      const T* transposed, int transposed_pitch, int rows) {
    using V = Vector<T>;
    constexpr int most = Outputs * 5 + 1 <= vector_registers ? 4 : 2;
    for (int first = 0; first < padded_depth; first += most * V::width) {
        const int vectors = (padded_depth - first) / V::width;
        with_count<most>(vectors < most ? vectors : most, [&]<int Vectors>() {
            T* const sums = gradient + first;
            Block<T, Outputs, Vectors> block;
            block.each([](V& sum, int, int) { sum = V(0); });
            block.accumulate(g_out, pitch, 1, transposed + first, transposed_pitch, rows);
            block.each([&](V& sum, int s, int at) {
                T* const place = sums + static_cast<std::ptrdiff_t>(s) * padded_depth + at;
                (sum + V::load(place)).store(place);
            });
        });
    }
}

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
