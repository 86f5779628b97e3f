#pragma once

// Lets the examples check what they claim.

#include <cmath>
#include <cstdlib>
#include <flowgpu/flowgpu.hpp>
#include <iostream>

inline void expect(bool condition, const char* claim) {
    std::cout << (condition ? "ok: " : "FAILED: ") << claim << '\n';
    if (!condition) std::exit(1);
}

inline bool close(const flowgpu::Tensor& a, const flowgpu::Tensor& b, double tolerance = 1e-3) {
    return a.shape() == b.shape() && max(abs(a - b)).item() <= tolerance;
}
