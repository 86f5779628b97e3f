#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/fused/operations.hpp"
#include "kernels/portability.hpp"

namespace flowgpu::kernels {

/// Rows in the device's memory. Row r starts at element ((first + r) / repeat % period) * stride of
/// `data`. Without data, it reads as zeros and ignores writes.
struct Array {
    void* data = nullptr;
    std::int64_t stride = 0;
    std::int64_t repeat = 1;
    std::int64_t period = 0;  ///< 0 for none
    std::int64_t first = 0;

    template <class T>
    [[nodiscard]] FLOWGPU_INLINE T* row(std::int64_t index) const {
        index += first;
        if (repeat > 1) index /= repeat;  // given `!= 1`, GCC drops the test and always divides
        if (period != 0) index %= period;
        return static_cast<T*>(data) + index * stride;
    }
};

/// The two buffers that a Source points into.
struct Weights {
    void* parameters = nullptr;
    void* extras = nullptr;

    template <class T>
    [[nodiscard]] FLOWGPU_INLINE T& at(Source source) const {
        // Masked weights make the sign unpredictable, so this is written to need no branch.
        return static_cast<T*>(source >= 0 ? parameters : extras)[source ^ (source >> 31)];
    }
};

/// The arrays of a flow's launch. `ladj` holds log_prob where there is one. The last two are an ODE
/// solve's.
namespace port {
enum Port : std::uint8_t {
    in,
    context,
    out,
    ladj,
    g_out,
    g_ladj,
    g_in,
    g_context,
    report,
    trajectory
};
}

/// What changes from one run of a program to the next.
struct Launch {
    static constexpr int max_arrays = 12;

    std::int64_t rows = 0;
    Array arrays[max_arrays];
    std::uint64_t seed = 0;
    std::int64_t first_row = 0;         ///< the global index of row 0, for random numbers
    const double* more_rows = nullptr;  ///< on the device, and added to first_row; or null
    void* workspace = nullptr;          ///< the caller's, or null
    std::size_t workspace_bytes = 0;
    Weights gradients;  ///< added to

    [[nodiscard]] FLOWGPU_INLINE std::int64_t global_row(std::int64_t row) const {
        return first_row + row + (more_rows == nullptr ? 0 : static_cast<std::int64_t>(*more_rows));
    }
};

/// A program in the device's memory.
struct ProgramView {
    const Op* ops;
    const Panel* panels;
    const std::int32_t* tables;
    const double* constants;
    const void* weights;
    const void* narrow_weights;
    std::int32_t prologue, op_count;
    std::int32_t slots;
    std::int32_t fold;
    std::int64_t gradient_size;
    std::int64_t narrow_gradients;  ///< where they start among the partial gradients
};

}  // namespace flowgpu::kernels
