#pragma once

// Runs any program on rows that lie on the host.

#include <map>

#include "src/compiler/verdict.hpp"

namespace flowgpu::compiler {

/// The arrays that a program reads and writes.
struct Signature {
    struct Port {
        int array;  ///< position in Launch::arrays
        std::int64_t width;
        bool cotangent = false;
    };

    std::vector<Port> inputs, outputs;

    /// The program's tiling must not be folded.
    static Signature of(const kernels::Program& program);
};

/// The rows of a launch's inputs, by their positions in Launch::arrays.
using Arrays = std::map<int, Table>;

struct Harness {
    const kernels::Executable* executable;
    Signature signature;
    DType dtype;
    Device device;
    std::uint64_t seed = 0;
    /// How many parameters and extras there are, if their gradients are wanted.
    std::int64_t parameters = 0, extras = 0;

    /// Runs rows [first, first + rows). Gives the signature's outputs, where what the program left
    /// unwritten is NaN, and then the gradients of the parameters and of the extras.
    [[nodiscard]] Tables run(const Arrays& inputs, std::int64_t first, std::int64_t rows) const;
};

}  // namespace flowgpu::compiler
