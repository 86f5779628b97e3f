#pragma once

// All that generated code calls, and the two ways to run it. A generated program is a struct with:
//
//   Warp, fold, slots, bytes      its tile, and the shared memory that a warp needs
//   tables(), constants()         what its operations point into
//   prologue(warp, weights)       what is the same for every tile
//   body(warp, weights, rows)     the rest

#include "kernels/fused/bijection.hpp"
#include "kernels/fused/mixture.hpp"
#include "kernels/fused/movement.hpp"
#include "kernels/fused/network.hpp"
#include "kernels/warp/rows.cuh"
#include "kernels/warp/weights.cuh"

namespace flowgpu::kernels::cuda {

template <class Generated>
FLOWGPU_DEVICE typename Generated::Warp make_warp(void* memory, const Launch& launch,
                                                  std::int64_t first, int valid) {
    using Tile = typename Generated::Warp;
    auto* const slots = static_cast<typename Tile::Scalar*>(memory);
    return {{{nullptr, nullptr, Generated::tables(), Generated::constants()},
             &launch,
             slots,
             nullptr,
             first,
             valid,
             Tile::slot_pitch},
            ptx::lane(),
            reinterpret_cast<std::uint32_t*>(slots + Generated::slots * Tile::slot_pitch)};
}

/// The body of a kernel. A block may have any number of warps. Those without rows still go through
/// the program, on the launch's last row, since they may share a ring with the others.
template <class Generated, class Weights>
FLOWGPU_WHOLE void run_launch(const Launch& launch, Weights weights, int ring_bytes) {
    constexpr int span = Generated::fold * Generated::Warp::rows;
    const int index = static_cast<int>(threadIdx.x / 32);
    void* const memory =
        static_cast<unsigned char*>(ptx::shared_memory()) + ring_bytes + index * Generated::bytes;
    const std::int64_t block_span = blockDim.x / 32 * span;
    Generated::prologue(make_warp<Generated>(memory, launch, 0, 0), weights);
    FLOWGPU_NO_UNROLL
    for (std::int64_t start = blockIdx.x * block_span; start < launch.rows;
         start += gridDim.x * block_span) {
        const std::int64_t left = launch.rows - start - index * span;
        const int valid = left < 0 ? 0 : static_cast<int>(left < span ? left : span);
        Generated::body(make_warp<Generated>(memory, launch,
                                             left < 0 ? launch.rows : launch.rows - left, valid),
                        weights, LaunchRows{});
    }
    weights.finish();
}

/// One row for each lane of a warp in a caller's own kernel. Lane i draws row `first_row` + i.
template <class Generated, Real T>
FLOWGPU_WHOLE void run_lanes(void* memory, const Word* stream, LaneRows<T> rows,
                             std::uint64_t seed = 0, std::int64_t first_row = 0) {
    constexpr int height = Generated::Warp::rows;
    Launch launch;
    launch.seed = seed;
    launch.first_row = first_row;
    DirectWeights weights(stream, ptx::lane());
    ptx::sync_warp();
    Generated::prologue(make_warp<Generated>(memory, launch, 0, 0), weights);
    FLOWGPU_NO_UNROLL
    for (rows.turn = 0; rows.turn < 32 / height; ++rows.turn)
        Generated::body(make_warp<Generated>(memory, launch, rows.turn * height, height), weights,
                        rows);
}

}  // namespace flowgpu::kernels::cuda
