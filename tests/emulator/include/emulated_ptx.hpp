#pragma once

// The twins of kernels/cuda/ptx.cuh.

#include "tests/emulator/special_functions.hpp"

#pragma GCC visibility push(default)  // for generated kernels, which are shared libraries
namespace flowgpu::kernels::ptx {

using emulator::exp2;
using emulator::log2;
using emulator::reciprocal;
using emulator::square_root;

void mma_tf32(float (&c)[4], const float (&a)[4], const float (&b)[2]);
void mma_f64(double (&c)[2][4], const double (&a)[2][4], const double (&b)[2]);
void mma_f64(double (&c)[2][2], const double (&a)[2][2], const double (&b)[2]);
void mma_f16(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2]);
unsigned to_halves(float first, float second);
float first_half(unsigned both);
float second_half(unsigned both);
inline float maximum(float a, float b) { return a != a || a > b ? a : b; }

float exchange(float x, int mask);
bool any(bool condition);
void sync_warp();

/// The copy spoils its target at once, and arrives only when it is waited for.
void start_copy(void* to, const void* from);
template <int Offset>
void start_copy(void* to, const void* from) {
    start_copy(static_cast<char*>(to) + Offset, static_cast<const char*>(from) + Offset);
}
void commit_copies();
void wait_for_copies(int pending);
template <int Pending>
void wait_for_copies() {
    wait_for_copies(Pending);
}

int lane();
void* shared_memory();

}  // namespace flowgpu::kernels::ptx
#pragma GCC visibility pop
