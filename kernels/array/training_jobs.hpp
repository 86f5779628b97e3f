#pragma once

// The jobs of a training step. All that changes from step to step lives on the device, so that one
// recorded step can be replayed without the host.

#include <cstdint>

namespace flowgpu::kernels {

/// batch[r] = table[order[*cursor + first + r]], with the last column multiplied by `scale`.
struct TakeBatch {
    void* batch;
    const void* table;
    const double* order;
    const double* cursor;
    std::int64_t first, width;
    double scale;
    std::int64_t size;
};

/// All float64, so that it can live in a tensor.
struct AdamState {
    double steps;  ///< taken
    double skipped;
    double skipped_in_a_row;
    double loss;           ///< of the latest step
    double gradient_norm;  ///< of the latest step, before clipping
    double loss_sum;       ///< over the steps taken
    // What the plan hands to the update:
    double take, gradient_scale, step_size, over_root_correction, decay;
};

/// Decides whether a step is taken, and at which rate.
struct AdamPlan {
    static constexpr std::int64_t size = 1;

    AdamState* state;
    const void* squared_norm;
    const void* loss;  ///< or null
    double rate, beta1, beta2, decoupled_decay, clip_norm;
    double cosine_steps;  ///< over which the rate falls to 0; 0 for a constant rate
    double halt_after;    ///< once this many are skipped in a row, all later steps are ignored
};

struct AdamUpdate {
    const AdamState* state;
    void* parameters;
    const void* gradient;
    void* mean;
    void* variance;
    double beta1, beta2, epsilon, coupled_decay;
    std::int64_t size;
};

}  // namespace flowgpu::kernels
