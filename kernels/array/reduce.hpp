#pragma once

#include "kernels/array/jobs.hpp"
#include "kernels/math/lane.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

template <Reduce::Kind Kind>
struct Reduction {
    static constexpr double start = Kind == Reduce::Kind::maximum ? -infinity : 0;

    FLOWGPU_INLINE static double term(double x) {
        return Kind == Reduce::Kind::sum_of_squares ? x * x : x;
    }

    FLOWGPU_INLINE double operator()(double a, double b) const {
        if constexpr (Kind == Reduce::Kind::maximum) return is_nan(b) ? b : at_least(a, b);
        return a + b;
    }
};

template <class Function>
FLOWGPU_DEVICE void with_reduction(const Reduce& job, Function function) {
    switch (job.kind) {
        case Reduce::Kind::sum: return function(Reduction<Reduce::Kind::sum>{});
        case Reduce::Kind::sum_of_squares:
            return function(Reduction<Reduce::Kind::sum_of_squares>{});
        case Reduce::Kind::maximum: return function(Reduction<Reduce::Kind::maximum>{});
    }
}

/// The numbers that make one result, `inner` apart.
template <class T>
struct Strand {
    const T* first;
    std::int64_t length;
};

template <class T>
FLOWGPU_INLINE Strand<T> stretch_of(const Reduce& job, std::int64_t result) {
    const std::int64_t line = result / job.axis.inner;
    const std::int64_t start = line % job.chunks * job.chunk;
    const std::int64_t left = job.axis.length - start;
    return {static_cast<const T*>(job.in) +
                (line / job.chunks * job.axis.length + start) * job.axis.inner +
                result % job.axis.inner,
            left < job.chunk ? left : job.chunk};
}

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
