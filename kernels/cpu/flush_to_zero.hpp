#pragma once

#ifdef __SSE__
#include <xmmintrin.h>
#endif

#include "kernels/portability.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

/// Calls `function` with subnormal results flushed to zero. Gradients through saturated units often
/// underflow, and each time that costs an Intel core over a hundred cycles.
template <class Function>
void flushing_to_zero(Function function) {
#ifdef __SSE__
    const unsigned callers = _MM_GET_FLUSH_ZERO_MODE();
    _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
    function();
    _MM_SET_FLUSH_ZERO_MODE(callers);
#else
    function();
#endif
}

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
