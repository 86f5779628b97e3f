#pragma once

// Turns a tile program into CUDA C++ in which every shape is a constant. It needs no toolkit.
//
//   buffers     which values stay in the threads, and which get slots in shared memory
//   lowering    operations to statements, and weights to a stream
//   placement   slots, names and the stash
//   loops       repeated statements to loops

#include <string>
#include <string_view>

#include "kernels/backend.hpp"
#include "kernels/generator/stream.hpp"

namespace flowgpu::kernels::generator {

inline constexpr int most_hidden_units = 256;

/// Where the code will run.
struct Target {
    int shared_bytes;  ///< the most that a block can have
    /// In a warp of someone else's kernel, which can share nothing with its block.
    bool alone = false;

    /// That of a compute capability, such as 90.
    static Target of_architecture(int architecture);
};

/// What a generated kernel takes of a card.
struct Footprint {
    int span = 0;        ///< how many rows a warp takes at a time
    int warp_bytes = 0;  ///< of shared memory
    int ring_bytes = 0;
    int least_warps = 0, most_warps = 0;  ///< of a block
    int blocks = 0;                       ///< on a multiprocessor

    [[nodiscard]] int shared_bytes(int warps) const { return ring_bytes + warps * warp_bytes; }
};

struct Generated {
    std::string code;  ///< a struct as warp/run.cuh describes it, after its tables
    Stream stream;
    Footprint footprint;
};

/// `name` is that of the struct. Throws NotSpecialised.
Generated generate(const Emit& emit, const Usage& usage, const Target& target,
                   const std::string& name = "Generated");

inline constexpr const char* kernel_name = "flowgpu_kernel";

/// The struct, and a kernel that runs it. Its parameters are a Launch and the packed stream.
std::string kernel_code(const Generated& generated);
/// The same as a whole file.
std::string kernel_source(const Generated& generated);

// The text of the headers that generated code needs, which the build embeds.
extern const std::string_view standard_headers;
extern const std::string_view device_headers;

}  // namespace flowgpu::kernels::generator
