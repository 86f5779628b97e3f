#pragma once

// Matrix products of a 32-row tile in shared memory, on tensor cores. A warp multiplies a
// 32 x 8 "long" operand by up to four 8 x 8 "short" ones at each step. With g = lane / 4 and
// t = lane % 4, a thread holds two inner positions of each, and four of the 32 long positions.

#include "kernels/cuda/runtime.hpp"
#include "kernels/cuda/split.cuh"
#include "kernels/fused/tile.hpp"
#include "kernels/math/activations.hpp"

namespace flowgpu::kernels::cuda {

inline constexpr int tile_rows = 32;
inline constexpr int max_fragments = 4;

/// The padding puts the slots t = 0 to 3 that a quarter warp reads in different banks.
template <Real T>
inline constexpr int tile_pitch = tile_rows + 32 / static_cast<int>(sizeof(T));

/// The products that one warp does. The count of fragments is a run-time value that is the same
/// across the warp, so the loops over them are unrolled and predicated.
template <Real T>
class WarpProducts {
public:
    FLOWGPU_DEVICE WarpProducts(const TileState<T>& tile, bool tf32)
        : tile_(tile), tf32_(tf32), lane_(ptx::lane()), g_(lane_ / 4), t_(lane_ % 4) {}

    /// Rows are the long side, and the panel's outputs the short one.
    FLOWGPU_DEVICE void product(const Product& op, const Panel& panel) const {
        const int fragments = ceil_div(panel.count, fragment_side);
        const Split<T>* const biases =
            static_cast<const Split<T>*>(tile_.program.weights) + panel.data;
        const auto* weights =
            reinterpret_cast<const Bundle<Split<T>, 2>*>(biases + fragments * fragment_side) +
            lane_;

        T sums[max_fragments][2][4];
        each_output(fragments, [&](int f, int c) {
            const T bias = biases[8 * f + t_ + 4 * c].whole();
            FLOWGPU_UNROLL
            for (T& sum : sums[f][c]) sum = bias;
        });
        for (int k = t_; k < panel.depth + t_;
             k += fragment_side, weights += fragments * warp_size) {
            Split<T> rows[2][4];
            FLOWGPU_UNROLL
            for (int h = 0; h < 2; ++h) {
                T values[4] = {};  // slots past the panel's depth may hold anything
                if (k + 4 * h < panel.depth) load_rows(op.in + panel.in + k + 4 * h, values);
                FLOWGPU_UNROLL
                for (int j = 0; j < 4; ++j) rows[h][j] = Split<T>::of(values[j]);
            }
            FLOWGPU_UNROLL
            for (int f = 0; f < max_fragments; ++f) {
                if (f >= fragments) break;
                const Bundle<Split<T>, 2> pair = weights[f * warp_size];
                multiply_add(sums[f], rows, pair.at, tf32_);
            }
        }
        each_output(fragments, [&](int f, int c) {
            const int output = 8 * f + t_ + 4 * c;
            if (output >= panel.count) return;
            T values[4] = {};
            if (op.addend != none) load_rows(op.addend + panel.out + output, values);
            FLOWGPU_UNROLL
            for (int j = 0; j < 4; ++j)
                values[j] = rectify(op.rectifier, sums[f][c][j] + values[j]);
            store_rows(op.out + panel.out + output, values);
        });
    }

    /// The panel's inputs are the long side, its outputs the short one, and rows the inner one.
    FLOWGPU_DEVICE void outer_product(const Product& op, const Panel& panel) const {
        const int fragments = ceil_div(panel.count, fragment_side);
        T* const gradient = tile_.partial_gradients + panel.data;
        if (lane_ < panel.count) {
            const T* g_out = tile_.slot(op.out + panel.out + lane_);
            T sum = 0;  // each lane starts at another row, and so in another bank
            for (int row = 0; row < tile_rows; ++row) sum += g_out[(row + lane_) % tile_rows];
            gradient[lane_] += sum;
        }
        for (int first = 0; first < panel.depth; first += 32) {
            T sums[max_fragments][2][4] = {};
            for (int row = 2 * t_; row < tile_rows; row += fragment_side) {
                Split<T> inputs[2][4];
                FLOWGPU_UNROLL
                for (int j = 0; j < 4; ++j) {
                    load_pair(op.in + panel.in, first + 8 * j + g_, panel.depth, row, inputs[0][j],
                              inputs[1][j]);
                }
                FLOWGPU_UNROLL
                for (int f = 0; f < max_fragments; ++f) {
                    if (f >= fragments) break;
                    Split<T> g_out[2];
                    load_pair(op.out + panel.out, 8 * f + g_, panel.count, row, g_out[0], g_out[1]);
                    multiply_add(sums[f], inputs, g_out, tf32_);
                }
            }
            each_output(fragments, [&](int f, int c) {
                const int output = 8 * f + 2 * t_ + c;
                FLOWGPU_UNROLL
                for (int j = 0; j < 4; ++j) {
                    const int input = first + 8 * j + g_;
                    if (output < panel.count && input < panel.depth) {
                        gradient[fragments * fragment_side +
                                 output * round_up(panel.depth, fragment_side) + input] +=
                            sums[f][c][j];
                    }
                }
            });
        }
    }

private:
    static constexpr int per_access = 16 / sizeof(T);
    using Access = Bundle<T, per_access>;

    template <class Function>
    FLOWGPU_DEVICE static void each_output(int fragments, Function function) {
        FLOWGPU_UNROLL
        for (int f = 0; f < max_fragments; ++f) {
            if (f >= fragments) break;
            function(f, 0);
            function(f, 1);
        }
    }

    // Any four rows can be a thread's, so it takes those that 16-byte accesses reach.
    FLOWGPU_DEVICE void load_rows(int slot, T (&values)[4]) const {
        FLOWGPU_UNROLL
        for (int part = 0; part < 4 / per_access; ++part) {
            const Access access = reinterpret_cast<const Access*>(tile_.slot(slot))[8 * part + g_];
            FLOWGPU_UNROLL
            for (int i = 0; i < per_access; ++i) values[part * per_access + i] = access.at[i];
        }
    }

    FLOWGPU_DEVICE void store_rows(int slot, const T (&values)[4]) const {
        FLOWGPU_UNROLL
        for (int part = 0; part < 4 / per_access; ++part) {
            Access access;
            FLOWGPU_UNROLL
            for (int i = 0; i < per_access; ++i) access.at[i] = values[part * per_access + i];
            reinterpret_cast<Access*>(tile_.slot(slot))[8 * part + g_] = access;
        }
    }

    /// Two neighbouring rows of slot first + unit, or zeros past the run's end.
    FLOWGPU_DEVICE void load_pair(int first, int unit, int count, int row, Split<T>& even,
                                  Split<T>& odd) const {
        Bundle<T, 2> pair{};
        if (unit < count)
            pair = *reinterpret_cast<const Bundle<T, 2>*>(tile_.slot(first + unit) + row);
        even = Split<T>::of(pair.at[0]);
        odd = Split<T>::of(pair.at[1]);
    }

    const TileState<T>& tile_;
    bool tf32_;
    int lane_, g_, t_;
};

}  // namespace flowgpu::kernels::cuda
