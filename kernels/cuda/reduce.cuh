#pragma once

// Reductions. A team of threads shares the pieces of a stretch, and then joins its totals pair by
// pair. The order follows from the length of the axis and the extents after it, so the bits depend
// neither on the address nor on the extents before it.

#include <algorithm>
#include <bit>

#include "kernels/array/reduce.hpp"
#include "kernels/cuda/array_access.cuh"

namespace flowgpu::kernels::cuda {

inline constexpr int reduce_threads = 256;
/// The loads that a thread starts before it waits for the first.
inline constexpr int pieces_in_flight = 4;

/// Along the last axis, a piece holds terms of one result. Along another, it holds one term each of
/// neighbouring results. A task is the result, or the results, that one team makes.
struct ReducePlan {
    Reduce job;
    std::int64_t tasks;
    Divisor chunks;
    Divisor pieces_across;  ///< the extents after the axis
    int team_bits;          ///< a team has 2^team_bits threads
};

/// Leaves the team's totals with its member 0. Members are `distance` threads apart.
template <int Count, class ReductionType>
FLOWGPU_DEVICE void join_totals(double (&totals)[Count], double (&shared)[Count][reduce_threads],
                                ReductionType reduction, int member, int team, int distance) {
    FLOWGPU_NO_UNROLL
    for (int half = team / 2; half > 0; half /= 2) {
        // Each thread writes once, in the round in which it drops out, so one barrier is enough.
        FLOWGPU_UNROLL
        for (int j = 0; j < Count; ++j)
            if (member >= half && member < 2 * half) shared[j][threadIdx.x] = totals[j];
        __syncthreads();
        if (member >= half) continue;
        const int partner = static_cast<int>(threadIdx.x) + half * distance;
        FLOWGPU_UNROLL
        for (int j = 0; j < Count; ++j) totals[j] = reduction(totals[j], shared[j][partner]);
    }
    if (team > 1) __syncthreads();  // before the next task writes
}

/// Adds pieces `member`, `member + team`, ... of a task to `totals`. The stretch has `length`
/// positions, and `columns` results lie at or after the task's first.
template <Real T, bool LastAxis, int Count, class ReductionType>
FLOWGPU_DEVICE void add_pieces(double (&totals)[Count], ReductionType reduction, const T* in,
                               std::int64_t length, std::int64_t columns, std::int64_t inner,
                               int member, int team) {
    constexpr int positions = LastAxis ? piece_size<T> : 1;
    const int step = team * positions;
    FLOWGPU_NO_UNROLL
    for (std::int64_t first = std::int64_t{member} * positions; first < length;
         first += std::int64_t{pieces_in_flight} * step) {
        Piece<T> pieces[pieces_in_flight] = {};
        FLOWGPU_UNROLL
        for (int k = 0; k < pieces_in_flight; ++k) {
            const std::int64_t position = first + std::int64_t{k} * step;
            if (position >= length) break;
            pieces[k] = load_piece(in + position * inner, LastAxis ? length - position : columns,
                                   static_cast<T>(ReductionType::start));
        }
        FLOWGPU_UNROLL
        for (int k = 0; k < pieces_in_flight; ++k) {
            if (first + std::int64_t{k} * step >= length) break;
            FLOWGPU_UNROLL
            for (int j = 0; j < piece_size<T>; ++j)
                totals[j % Count] = reduction(totals[j % Count], reduction.term(pieces[k].at[j]));
        }
    }
}

template <Real T, bool LastAxis>
__global__ void reduce_kernel(const __grid_constant__ ReducePlan plan) {
    constexpr int results = LastAxis ? 1 : piece_size<T>;
    // GCC does not see that the lambda below uses it.
    [[maybe_unused]] __shared__ double shared[results][reduce_threads];
    const Reduce& job = plan.job;
    const std::int64_t inner = LastAxis ? 1 : job.axis.inner;
    const int team = 1 << plan.team_bits;
    const int teams = reduce_threads >> plan.team_bits;
    // Neighbouring threads read neighbouring pieces: those of one task, or of neighbouring tasks.
    const int thread = static_cast<int>(threadIdx.x);
    const int member = LastAxis ? thread & (team - 1) : thread * team / reduce_threads;
    const int own_team = LastAxis ? thread >> plan.team_bits : thread & (teams - 1);
    FLOWGPU_NO_UNROLL
    for (std::int64_t first = std::int64_t{blockIdx.x} * teams; first < plan.tasks;
         first += std::int64_t{gridDim.x} * teams) {
        const std::int64_t task = first + own_team;
        const Divisor::Result line =
            LastAxis ? Divisor::Result{task, 0} : plan.pieces_across.divide(task);
        const Divisor::Result stretch = plan.chunks.divide(line.quotient);
        const std::int64_t column = line.remainder * results;
        const std::int64_t start = stretch.remainder * job.chunk;
        double totals[results] = {};
        with_reduction(job, [&](auto reduction) {
            FLOWGPU_UNROLL
            for (double& total : totals) total = decltype(reduction)::start;
            if (task < plan.tasks) {
                const std::int64_t offset = (stretch.quotient * job.axis.length + start) * inner;
                const std::int64_t left = job.axis.length - start;
                add_pieces<T, LastAxis>(
                    totals, reduction, static_cast<const T*>(job.in) + offset + column,
                    left < job.chunk ? left : job.chunk, inner - column, inner, member, team);
            }
            join_totals(totals, shared, reduction, member, team, LastAxis ? 1 : teams);
        });
        if (task >= plan.tasks || member != 0) continue;
        Piece<T> piece{};
        FLOWGPU_UNROLL
        for (int j = 0; j < results; ++j) piece.at[j] = static_cast<T>(totals[j]);
        store_piece(static_cast<T*>(job.out) + line.quotient * inner + column, inner - column,
                    piece);
    }
}

template <Real T>
void start_reduce(const Reduce& job, const Device& device) {
    const auto pieces_in = [](std::int64_t count) {
        return static_cast<std::uint64_t>(ceil_div<std::int64_t>(count, piece_size<T>));
    };
    const bool last_axis = job.axis.inner == 1;
    const std::uint64_t across = pieces_in(job.axis.inner);
    const std::uint64_t along = last_axis ? pieces_in(job.chunk) : job.chunk;
    // Up to 8 teams side by side in a block, so that it reads whole cache lines of 128 bytes.
    const std::uint64_t largest_team =
        reduce_threads / std::bit_ceil(std::min<std::uint64_t>(across, 8));
    const std::uint64_t team =
        std::min(std::bit_ceil(ceil_div<std::uint64_t>(along, pieces_in_flight)), largest_team);
    const ReducePlan plan{.job = job,
                          .tasks = job.size / job.axis.inner * static_cast<std::int64_t>(across),
                          .chunks = Divisor(job.chunks),
                          .pieces_across = Divisor(static_cast<std::int64_t>(across)),
                          .team_bits = std::countr_zero(team)};
    launch_kernel(last_axis ? reduce_kernel<T, true> : reduce_kernel<T, false>,
                  {grid_for(plan.tasks << plan.team_bits).blocks, reduce_threads}, device, plan);
}

}  // namespace flowgpu::kernels::cuda
