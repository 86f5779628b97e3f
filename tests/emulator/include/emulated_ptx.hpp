#pragma once

// The twins of kernels/cuda/ptx.cuh.

#include "tests/emulator/special_functions.hpp"

namespace flowgpu::kernels::ptx {

using emulator::exp2;
using emulator::log2;
using emulator::reciprocal;
using emulator::square_root;

void mma_tf32(float (&c)[4], const float (&a)[4], const float (&b)[2]);
void mma_f64(double (&c)[2][4], const double (&a)[2][4], const double (&b)[2]);
int lane();
void* shared_memory();

}  // namespace flowgpu::kernels::ptx
