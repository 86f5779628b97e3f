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
    }
}

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
