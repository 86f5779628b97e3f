#pragma once

// The weights of a generated kernel are one stream of 16-byte words, in the order of their use.
// A strip is 8 outputs of a matrix. It has a head of 4 words, and a fragment of 32 words, one for
// each thread, for every step over its inputs that is not all masked. With g = lane / 4 and
// t = lane % 4, a thread's word belongs to output g, and word t of the head to outputs 2 t and 2 t
// + 1.
//
//   Operands   A step      A thread's word                                 A word of the head
//   halves     16 inputs   high parts of inputs 2 t, 2 t + 1, 2 t + 8      2 scales, 2 biases
//                          and 2 t + 9, then their low parts
//   tf32       8 inputs    high parts of 2 t and 2 t + 1, then low parts   the same
//   doubles    8 inputs    inputs 2 t and 2 t + 1                          2 biases

#include "kernels/fused/launch.hpp"
#include "kernels/warp/bits.hpp"

namespace flowgpu::kernels {

struct alignas(16) Word {
    std::uint32_t at[4];
};

enum class Operands : std::uint8_t { halves, tf32, doubles };

inline constexpr int strip_width = 8;
inline constexpr int head_words = 4;
inline constexpr int fragment_words = 32;

// Large streams pass through a ring in shared memory, a stage at a time.
inline constexpr int ring_stages = 3;
/// A stage is copied in thirds, which saves tests of its length, so the stream ends in that much
/// padding.
inline constexpr int stage_granule = 384;
inline constexpr int stage_words = 3 * stage_granule;

FLOWGPU_INLINE constexpr int step_of(Operands operands) {
    return operands == Operands::halves ? 16 : 8;
}

struct Fragment {
    Operands operands;
    std::int32_t position;  ///< in the stream
};

struct Strip {
    bool wide;             ///< its sums are doubles
    std::int32_t head;     ///< position in the stream
    std::int32_t sources;  ///< position of its biases' sources. Each fragment's follow, by output
    std::int32_t first_fragment, fragments;
};

/// Fills a stream, an output at a time.
struct StreamPack {
    Word* stream;
    const Strip* strips;
    const Fragment* fragments;
    const Source* sources;
    Weights weights;
    std::int64_t size;  ///< strip_width for each strip
};

inline namespace FLOWGPU_TARGET {

FLOWGPU_INLINE void put_double(std::uint32_t* place, double value) {
    const auto bits = __builtin_bit_cast(std::uint64_t, value);
    place[0] = static_cast<std::uint32_t>(bits);
    place[1] = static_cast<std::uint32_t>(bits >> 32U);
}

/// `weight(i)` is the weight of input i, counted from the thread's first.
template <class Weight>
FLOWGPU_INLINE Word pack_word(Operands operands, float scale, Weight weight) {
    Word word{};
    for (int i = 0; i < 2; ++i) {
        if (operands == Operands::doubles) {
            put_double(word.at + 2 * i, weight(i));
        } else if (operands == Operands::tf32) {
            const auto whole = static_cast<float>(weight(i)) * (scale * 0x1p-14F);
            word.at[i] = bits_of(rounded_to_tf32(whole));
            word.at[2 + i] = bits_of(rounded_to_tf32(whole - float_of(word.at[i])));
        } else {
            for (unsigned j = 0; j < 2; ++j) {
                const float whole = static_cast<float>(weight(8 * i + j)) * scale;
                const std::uint32_t high = half_of(whole);
                word.at[i] |= high << 16 * j;
                word.at[2 + i] |= half_of(whole - value_of_half(high)) << 16 * j;
            }
        }
    }
    return word;
}

/// Each output's weights get a scale of their own.
template <Real T>
FLOWGPU_INLINE void perform(const StreamPack& job, std::int64_t index) {
    const Strip strip = job.strips[index / strip_width];
    const int output = static_cast<int>(index % strip_width);
    const auto each_fragment = [&](auto function) {
        const Source* sources = job.sources + strip.sources + strip_width;
        for (int i = 0; i < strip.fragments; ++i) {
            const Fragment fragment = job.fragments[strip.first_fragment + i];
            const int step = step_of(fragment.operands);
            function(fragment,
                     [&](int input) { return job.weights.at<T>(sources[output * step + input]); });
            sources += strip_width * step;
        }
    };
    float largest = 0;
    each_fragment([&](Fragment fragment, auto weight) {
        for (int input = 0; input < step_of(fragment.operands); ++input)
            largest = at_least(largest, abs(static_cast<float>(weight(input))));
    });
    const HalfRange range(largest);
    each_fragment([&](Fragment fragment, auto weight) {
        for (int t = 0; t < 4; ++t) {
            job.stream[fragment.position + 4 * output + t] = pack_word(
                fragment.operands, range.scale(), [&](int input) { return weight(2 * t + input); });
        }
    });
    std::uint32_t* const head = job.stream[strip.head + output / 2].at;
    const T bias = job.weights.at<T>(job.sources[strip.sources + output]);
    if (strip.wide) return put_double(head + 2 * (output % 2), bias);
    head[output % 2] = bits_of(range.undo_for_weights());
    head[2 + output % 2] = bits_of(static_cast<float>(bias));
}

}  // namespace FLOWGPU_TARGET
}  // namespace flowgpu::kernels
