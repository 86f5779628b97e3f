#pragma once

#include "flowgpu/dtype.hpp"
#include "kernels/array/jobs.hpp"
#include "kernels/fused/launch.hpp"

namespace flowgpu::kernels {

/// The rows of a launch that one thread takes, and the memory that it works in.
struct Share {
    std::int64_t begin, end;
    int tile_rows;
    void* scratch;
    void* partial_gradients;
    const Solver* solver;  ///< or null
    int backward;          ///< the operation that the backward pass starts at: Program::forward
};

/// The kernels compiled for one instruction set.
struct CpuTarget {
    const char* name;
    int vector_bytes;
    int block_outputs;  ///< the most outputs of a panel, in tiles of many rows
    int row_vectors;    ///< the most vectors of a panel, in tiles of one row
    void (*run)(DType, const ProgramView&, const Launch&, const Share&);
    void (*perform)(DType, const Job&, int threads);
};

/// The best instruction set that this machine has, or the one that FLOWGPU_ISA names.
const CpuTarget& cpu_target();

void sort_order(const SortOrder& job);

/// Runs `work(part)` for each part < parts, on as many threads.
void parallel_for(int parts, void (*work)(const void* closure, int part), const void* closure);

template <class Work>
void parallel_for(int parts, const Work& work) {
    parallel_for(
        parts, [](const void* closure, int part) { (*static_cast<const Work*>(closure))(part); },
        &work);
}

}  // namespace flowgpu::kernels
