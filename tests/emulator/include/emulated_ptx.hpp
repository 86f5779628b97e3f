#pragma once

// The twins of kernels/cuda/ptx.cuh.

namespace flowgpu::kernels::ptx {

void mma_tf32(float (&c)[4], const float (&a)[4], const float (&b)[2]);
void mma_f64(double (&c)[2][4], const double (&a)[2][4], const double (&b)[2]);
int lane();
void* shared_memory();

}  // namespace flowgpu::kernels::ptx
