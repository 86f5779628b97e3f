#pragma once

#include "kernels/portability.hpp"

namespace flowgpu::kernels::cuda {

/// Calls `function(i)` for each i below Count, without a loop. The compiler goes over the whole of
/// an outer loop for each inner one that it unrolls, which in a generated kernel takes minutes.
template <int Count, class Function>
FLOWGPU_DEVICE void unrolled(const Function& function) {
    if constexpr (Count > 0) {
        unrolled<Count - 1>(function);
        function(Count - 1);
    }
}

}  // namespace flowgpu::kernels::cuda
