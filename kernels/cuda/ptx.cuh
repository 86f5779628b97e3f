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
__device__ __forceinline__ void mma_f64(double (&c)[2][4], const double (&a)[2][4],
                                        const double (&b)[2]) {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
        asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+d"(c[0][i % 4]), "+d"(c[1][i % 4])
            : "d"(a[i / 4][i % 4]), "d"(b[i / 4]));
    }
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
