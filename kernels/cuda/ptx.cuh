#pragma once

// Everything that only a real GPU can do. The tests' emulator has a twin of each function.

#ifndef __CUDACC__
#include <emulated_ptx.hpp>
#else

namespace flowgpu::kernels::ptx {

// The special function unit. It takes subnormal numbers as 0, and gives 0 for them.

#define FLOWGPU_SPECIAL_FUNCTION(name, instruction)           \
    __device__ __forceinline__ float name(float x) {          \
        asm(instruction ".approx.ftz.f32 %0, %0;" : "+f"(x)); \
        return x;                                             \
    }
FLOWGPU_SPECIAL_FUNCTION(reciprocal, "rcp")    ///< to 1 unit in the last place
FLOWGPU_SPECIAL_FUNCTION(square_root, "sqrt")  ///< likewise
FLOWGPU_SPECIAL_FUNCTION(exp2, "ex2")          ///< to 2 units
FLOWGPU_SPECIAL_FUNCTION(log2, "lg2")          ///< to 2 units, or between 1 / 2 and 2 to 2^-22
#undef FLOWGPU_SPECIAL_FUNCTION

/// c += a b for a 16 x 8 by 8 x 8 product across a warp. The low 13 bits of a and b are ignored.
/// With g = lane / 4 and t = lane % 4, as (row, column):
///     a = (g, t), (g + 8, t), (g, t + 4), (g + 8, t + 4)      b = (t, g), (t + 4, g)
///     c = (g, 2t), (g, 2t + 1), (g + 8, 2t), (g + 8, 2t + 1)
__device__ __forceinline__ void mma_tf32(float (&c)[4], const float (&a)[4], const float (&b)[2]) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(__float_as_uint(a[0])), "r"(__float_as_uint(a[1])), "r"(__float_as_uint(a[2])),
          "r"(__float_as_uint(a[3])), "r"(__float_as_uint(b[0])), "r"(__float_as_uint(b[1])));
}

/// c[.][j] += a[h][j] b[h] for each h and j. Each is an 8 x 4 by 4 x 8 product across a warp:
///     a = (g, t)      b = (t, g)      c = (g, 2t), (g, 2t + 1)
template <int Count>
__device__ __forceinline__ void mma_f64(double (&c)[2][Count], const double (&a)[2][Count],
                                        const double (&b)[2]) {
#pragma unroll
    for (int i = 0; i < 2 * Count; ++i) {
        asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+d"(c[0][i % Count]), "+d"(c[1][i % Count])
            : "d"(a[i / Count][i % Count]), "d"(b[i / Count]));
    }
}

/// c += a b for a 16 x 16 by 16 x 8 product of halves. Each word holds inner positions k and k + 1:
///     a = (g, 2t), (g + 8, 2t), (g, 2t + 8), (g + 8, 2t + 8)      b = (2t, g), (2t + 8, g)
/// c is as in mma_tf32.
__device__ __forceinline__ void mma_f16(float (&c)[4], const unsigned (&a)[4],
                                        const unsigned (&b)[2]) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

/// The nearest halves, with the first in the low bits.
__device__ __forceinline__ unsigned to_halves(float first, float second) {
    unsigned both = 0;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(second), "f"(first));
    return both;
}

__device__ __forceinline__ float first_half(unsigned both) {
    float x = 0;
    asm("{.reg .f16 a, b; mov.b32 {a, b}, %1; cvt.f32.f16 %0, a;}" : "=f"(x) : "r"(both));
    return x;
}

__device__ __forceinline__ float second_half(unsigned both) {
    float x = 0;
    asm("{.reg .f16 a, b; mov.b32 {a, b}, %1; cvt.f32.f16 %0, b;}" : "=f"(x) : "r"(both));
    return x;
}

/// NaN if either is.
__device__ __forceinline__ float maximum(float a, float b) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}

// All lanes of a warp must call these three together.

/// The value of lane (own ^ mask).
__device__ __forceinline__ float exchange(float x, int mask) {
    return __shfl_xor_sync(~0U, x, mask);
}
__device__ __forceinline__ bool any(bool condition) { return __any_sync(~0U, condition) != 0; }
__device__ __forceinline__ void sync_warp() { __syncwarp(); }

/// Starts a copy of 16 bytes from global to shared memory, `Offset` bytes on from both pointers.
template <int Offset>
__device__ __forceinline__ void start_copy(void* to, const void* from) {
    const auto address = static_cast<unsigned>(__cvta_generic_to_shared(to));
    asm volatile("cp.async.cg.shared.global [%0 + %2], [%1 + %2], 16;" ::"r"(address), "l"(from),
                 "n"(Offset)
                 : "memory");
}

/// Makes one group of the copies that this thread has started since the last call.
__device__ __forceinline__ void commit_copies() {
    asm volatile("cp.async.commit_group;" ::: "memory");
}

/// Waits for all of this thread's groups but the latest `Pending`.
template <int Pending>
__device__ __forceinline__ void wait_for_copies() {
    asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

/// The thread's place in its warp. It is volatile, or the compiler would lift all that depends on
/// it out of the interpreter's loop, and keep that in registers through every other operation.
__device__ __forceinline__ int lane() {
    int place = 0;
    asm volatile("mov.u32 %0, %%laneid;" : "=r"(place));
    __builtin_assume(place >= 0 && place < 32);
    return place;
}

/// The block's dynamic shared memory.
__device__ __forceinline__ void* shared_memory() {
    extern __shared__ __align__(16) unsigned char memory[];
    return memory;
}

}  // namespace flowgpu::kernels::ptx

#endif
