#pragma once

// Jobs whose elements are independent: a back end calls `perform<T>(job, i)` for each i < size.

#include <type_traits>

#include "kernels/array/jobs.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

template <class T>
FLOWGPU_INLINE void perform(const Convert& job, std::int64_t i) {
    using Other = std::conditional_t<std::is_same_v<T, float>, double, float>;
    static_cast<T*>(job.out)[i] = static_cast<T>(static_cast<const Other*>(job.in)[i]);
}

template <class T>
FLOWGPU_INLINE void perform(const Pack& job, std::int64_t i) {
    static_cast<T*>(job.packed)[i] = job.weights.at<T>(job.sources[i]);
}

template <class T>
FLOWGPU_INLINE void perform(const Unpack& job, std::int64_t i) {
    if (job.sources[i] == zero_source) return;
    const T* partials = static_cast<const T*>(job.partials) + i;
    T sum = partials[0];
    for (int part = 1; part < job.parts; ++part) sum += partials[part * job.part_stride];
    job.gradients.at<T>(job.sources[i]) += sum;
}

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
