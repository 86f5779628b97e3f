#pragma once

// Jobs whose elements are independent: a back end calls `perform<T>(job, i)` for each i < size.

#include <type_traits>

#include "kernels/array/jobs.hpp"
#include "kernels/math/random.hpp"
#include "kernels/math/root.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

template <class T>
FLOWGPU_INLINE void perform(const Convert& job, std::int64_t i) {
    using Other = std::conditional_t<std::is_same_v<T, float>, double, float>;
    static_cast<T*>(job.out)[i] = static_cast<T>(static_cast<const Other*>(job.in)[i]);
}

/// Where element i of `taken` lies in `whole`.
FLOWGPU_INLINE std::int64_t position_in_whole(const Gather& job, std::int64_t i) {
    const std::int64_t line = i / job.axis.inner;
    const auto index =
        static_cast<std::int64_t>(job.index[job.shared_index ? line % job.count : i]);
    return (line / job.count * job.axis.length + index) * job.axis.inner + i % job.axis.inner;
}

template <class T>
FLOWGPU_INLINE void perform(const Gather& job, std::int64_t i) {
    static_cast<T*>(job.taken)[i] = static_cast<const T*>(job.whole)[position_in_whole(job, i)];
}

template <class T>
FLOWGPU_INLINE void perform(const Scatter& job, std::int64_t i) {
    const Gather& gather = job.gather;
    const std::int64_t inner = gather.axis.inner;
    for (std::int64_t j = 0; j < gather.count; ++j) {
        const std::int64_t taken = (i / inner * gather.count + j) * inner + i % inner;
        static_cast<T*>(gather.whole)[position_in_whole(gather, taken)] +=
            static_cast<const T*>(gather.taken)[taken];
    }
}

template <class T>
FLOWGPU_INLINE void perform(const Randomize& job, std::int64_t i) {
    const std::int64_t row =
        job.first_row + i / job.width +
        (job.more_rows == nullptr ? 0 : static_cast<std::int64_t>(*job.more_rows));
    static_cast<T*>(job.out)[i] = random_number<T>(
        job.kind,
        random_bits(job.seed, job.purpose, row, static_cast<std::uint32_t>(i % job.width)));
}

template <class T>
FLOWGPU_INLINE void perform(const Pack& job, std::int64_t i) {
    const T weight = job.weights.at<T>(job.sources[i]);
    if (job.narrow) {
        static_cast<float*>(job.packed)[i] = static_cast<float>(weight);
    } else {
        static_cast<T*>(job.packed)[i] = weight;
    }
}

template <class T>
FLOWGPU_INLINE void perform(const Unpack& job, std::int64_t i) {
    if (job.sources[i] == zero_source) return;
    if (job.parts == 1 && job.repeats == nullptr && !job.narrow) {  // a small batch on one thread
        job.gradients.at<T>(job.sources[i]) += static_cast<const T*>(job.partials)[i];
        return;
    }
    T sum = 0;
    for (std::int64_t place = i; place != none;
         place = job.repeats == nullptr ? none : job.repeats[place]) {
        for (std::int64_t part = 0, at = place; part < job.parts; ++part, at += job.part_stride) {
            sum += job.narrow ? static_cast<const float*>(job.partials)[at]
                              : static_cast<const T*>(job.partials)[at];
        }
    }
    job.gradients.at<T>(job.sources[i]) += sum;
}

template <class T>
FLOWGPU_INLINE void perform(const RootRound& job, std::int64_t i) {
    T* const state = static_cast<T*>(job.state) + i;
    RootSearch<T> search{0};
    if (job.value != nullptr) {
        search.each([&](T& member, int position) { member = state[position * job.size]; });
        search.update(static_cast<const T*>(job.y)[i], static_cast<const T*>(job.value)[i],
                      static_cast<const T*>(job.slope)[i]);
    }
    search.each([&](T& member, int position) { state[position * job.size] = member; });
}

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
