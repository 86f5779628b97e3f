#pragma once

// The steps of a generated kernel's matrix products. packing.hpp describes their weights.

#include "kernels/warp/columns.cuh"
#include "kernels/warp/packing.hpp"

namespace flowgpu::kernels::cuda {

/// 16 inputs of a thread's rows, each as the sum of two halves. Three instructions then cover 16
/// inputs, where TF32 takes six. Each row of them has a scale of its own.
template <int Own>
struct Halves {
    static constexpr int words = 5 * Own;  ///< without its padding

    Bundle<std::uint32_t, 4> high[Own / 2], low[Own / 2];
    Bundle<float, Own> undo;
};

template <int Own>
FLOWGPU_DEVICE Halves<Own> split(const Columns<float, Own>& left,
                                 const Columns<float, Own>& right) {
    Halves<Own> halves;
    unrolled<Own>([&](int r) {
        const float x[4] = {left.at[0][r], left.at[1][r], right.at[0][r], right.at[1][r]};
        float largest = ::fmaxf(::fmaxf(abs(x[0]), abs(x[1])), ::fmaxf(abs(x[2]), abs(x[3])));
        largest = ::fmaxf(largest, ptx::exchange(largest, 1));
        const HalfRange range(::fmaxf(largest, ptx::exchange(largest, 2)));
        halves.undo.at[r] = range.undo_for_rows();
        unrolled<2>([&](int side) {
            const float first = x[2 * side] * range.scale();
            const float second = x[2 * side + 1] * range.scale();
            const std::uint32_t high = ptx::to_halves(first, second);
            halves.high[r / 2].at[2 * side + r % 2] = high;
            halves.low[r / 2].at[2 * side + r % 2] =
                ptx::to_halves(first - ptx::first_half(high), second - ptx::second_half(high));
        });
    });
    return halves;
}

/// With `Rough`, only the high parts count.
template <bool Rough, int Own>
FLOWGPU_DEVICE void add_fragment(Columns<float, Own>& sums, const Halves<Own>& in,
                                 const Word word) {
    const std::uint32_t high[2] = {word.at[0], word.at[1]};
    const std::uint32_t low[2] = {word.at[2], word.at[3]};
    unrolled<Own / 2>([&](int m) {
        // Tensor cores truncate as they add, so the running sums are kept outside them. The same
        // instruction undoes the row's scale.
        float part[4] = {};
        if (!Rough) {
            ptx::mma_f16(part, in.low[m].at, high);
            ptx::mma_f16(part, in.high[m].at, low);
        }
        ptx::mma_f16(part, in.high[m].at, high);
        unrolled<4>([&](int i) {
            float& sum = sums.at[i % 2][2 * m + i / 2];
            sum = fma(part[i], in.undo.at[2 * m + i / 2], sum);
        });
    });
}

FLOWGPU_DEVICE double double_of(const Word& word, int index) {
    return __builtin_bit_cast(double,
                              std::uint64_t{word.at[2 * index + 1]} << 32U | word.at[2 * index]);
}

/// For inputs that come from the data, whose columns may differ in size by any factor, and for
/// those that a sweep has not finished, which are not worth splitting again at each level.
template <bool Rough, Real T, int Own>
FLOWGPU_DEVICE void add_fragment(Columns<T, Own>& sums, const Columns<T, Own>& in,
                                 const Word word) {
    Split<T> rows[2][Own];
    unrolled<2 * Own>(
        [&](int i) { rows[i / Own][i % Own] = Split<T>::of(in.at[i / Own][i % Own]); });
    if constexpr (is_single<T>) {
        const Split<T> weights[2] = {{float_of(word.at[0]), float_of(word.at[2])},
                                     {float_of(word.at[1]), float_of(word.at[3])}};
        multiply_add(sums.at, rows, weights, Rough);
    } else {
        const Split<T> weights[2] = {{double_of(word, 0)}, {double_of(word, 1)}};
        multiply_add(sums.at, rows, weights, Rough);
    }
}

template <class... Strips>
FLOWGPU_DEVICE void start_sums(Strips&... sums) {
    ((sums = Strips::empty()), ...);
}

/// One step over the inputs, for some strips. Their fragments follow one another, and the thread's
/// word of the first is at `words`.
template <bool Rough, class Inputs, class... Strips>
FLOWGPU_DEVICE void add_step(const Inputs& in, const Word* words, Strips&... sums) {
    ((add_fragment<Rough>(sums, in, *words), words += fragment_words), ...);
}

/// A strip's outputs, given the thread's word of its head.
template <Real T, int Own>
FLOWGPU_DEVICE Columns<T, Own> outputs(const Columns<T, Own>& sums, const Word head) {
    return Columns<T, Own>::of([&](int c, int r) {
        if constexpr (is_single<T>) {
            return fma(sums.at[c][r], float_of(head.at[c]), float_of(head.at[2 + c]));
        } else {
            return sums.at[c][r] + double_of(head, c);
        }
    });
}

}  // namespace flowgpu::kernels::cuda
