#pragma once

// Kernel code is compiled once for each instruction set and once for CUDA. Each build lives in a
// namespace of its own, so that the linker cannot hand one's inline functions to another.
#ifndef FLOWGPU_TARGET
#define FLOWGPU_TARGET host
#endif

// FLOWGPU_INLINE marks the mathematics, FLOWGPU_DEVICE code that needs a tile, and FLOWGPU_STEP a
// whole operation on one. On the CPU a step is a function of its own with nothing left to call,
// which keeps its vectors in registers. FLOWGPU_WHOLE marks a generated program, which is too large
// to be inlined unasked.
#ifdef __CUDACC__
#define FLOWGPU_INLINE __host__ __device__ __forceinline__
#ifdef __CUDACC_RTC__  // these are inlined all the same, but optimised once and not at each call
#define FLOWGPU_DEVICE __device__ inline
#else
#define FLOWGPU_DEVICE __device__ __forceinline__
#endif
#define FLOWGPU_WHOLE __device__ __forceinline__
#define FLOWGPU_STEP __device__ __forceinline__
#define FLOWGPU_OUT_OF_LINE __device__ __noinline__
#define FLOWGPU_PRAGMA(text) _Pragma(#text)
#define FLOWGPU_UNROLL_BY(count) FLOWGPU_PRAGMA(unroll count)
#define FLOWGPU_UNROLL _Pragma("unroll")
#define FLOWGPU_NO_UNROLL _Pragma("unroll 1")
#else
#define FLOWGPU_INLINE [[gnu::always_inline]] inline
#define FLOWGPU_DEVICE inline
#define FLOWGPU_WHOLE inline
#define FLOWGPU_STEP [[gnu::noinline, gnu::flatten]]
#define FLOWGPU_OUT_OF_LINE
#define FLOWGPU_UNROLL_BY(count)
#define FLOWGPU_UNROLL _Pragma("GCC unroll 16")
#define FLOWGPU_NO_UNROLL
#endif

namespace flowgpu::kernels {

template <class Integer>
FLOWGPU_INLINE constexpr Integer ceil_div(Integer value, Integer divisor) {
    return (value + divisor - 1) / divisor;
}

template <class Integer>
FLOWGPU_INLINE constexpr Integer round_up(Integer value, Integer granule) {
    return ceil_div(value, granule) * granule;
}

}  // namespace flowgpu::kernels
