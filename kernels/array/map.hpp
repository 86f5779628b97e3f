#pragma once

#include "kernels/array/jobs.hpp"
#include "kernels/math/activations.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

/// Where element `index` of the job's shape lies in an operand.
FLOWGPU_INLINE std::int64_t offset_of(const Map& job, const Operand& operand, std::int64_t index) {
    if (operand.dense) return index;
    std::int64_t offset = 0;
    for (int axis = job.rank - 1; axis >= 0; --axis) {
        offset += index % job.extents[axis] * operand.strides[axis];
        index /= job.extents[axis];
    }
    return offset;
}

/// Calls `loop(f)`, where `f(a, b, c)` is the job's function on lanes.
template <Lane V, class Loop>
FLOWGPU_INLINE void with_function(const Map& job, Loop loop) {
    switch (job.function) {
        case Function::copy: return loop([](V a, V, V) { return a; });
        case Function::add: return loop([](V a, V b, V) { return a + b; });
        case Function::subtract: return loop([](V a, V b, V) { return a - b; });
        case Function::multiply: return loop([](V a, V b, V) { return a * b; });
        case Function::divide: return loop([](V a, V b, V) { return a / b; });
        case Function::power: return loop([](V a, V b, V) { return pow(a, b); });
        case Function::maximum:
            return loop([](V a, V b, V) { return select(is_nan(b), b, at_least(a, b)); });
        case Function::minimum:
            return loop([](V a, V b, V) { return select(is_nan(b), b, at_most(a, b)); });
        case Function::less: return loop([](V a, V b, V) { return select(a < b, V(1), V(0)); });
        case Function::less_equal:
            return loop([](V a, V b, V) { return select(a <= b, V(1), V(0)); });
        case Function::equal: return loop([](V a, V b, V) { return select(a == b, V(1), V(0)); });
        case Function::where: return loop([](V a, V b, V c) { return select(a == V(0), c, b); });
        case Function::add_log_densities:
            return loop([](V a, V b, V) { return add_log_densities(a, b); });
        case Function::multiply_add: return loop([](V a, V b, V c) { return fma(a, b, c); });
        case Function::exp: return loop([](V a, V, V) { return exp(a); });
        case Function::expm1: return loop([](V a, V, V) { return expm1(a); });
        case Function::log: return loop([](V a, V, V) { return log(a); });
        case Function::log1p: return loop([](V a, V, V) { return log1p(a); });
        case Function::sqrt: return loop([](V a, V, V) { return sqrt(a); });
        case Function::abs: return loop([](V a, V, V) { return abs(a); });
        case Function::sign:
            return loop(
                [](V a, V, V) { return select(a > V(0), V(1), select(a < V(0), V(-1), a)); });
        case Function::sin: return loop([](V a, V, V) { return sin(a); });
        case Function::cos: return loop([](V a, V, V) { return cos(a); });
        case Function::tanh: return loop([](V a, V, V) { return tanh(a); });
        case Function::sigmoid: return loop([](V a, V, V) { return sigmoid(a).value; });
        case Function::activation:
            return with_activation(job.activation,
                                   [&](auto f) { loop([f](V a, V, V) { return f(a).value; }); });
        case Function::activation_slope:
            return with_activation(job.activation,
                                   [&](auto f) { loop([f](V a, V, V) { return f(a).slope; }); });
        case Function::activation_curvature:
            return with_activation(
                job.activation, [&](auto f) { loop([f](V a, V, V) { return f(a).curvature; }); });
    }
}

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
