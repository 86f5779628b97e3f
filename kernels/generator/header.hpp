#pragma once

#include "kernels/generator/generator.hpp"

namespace flowgpu::kernels::generator {

/// One function of an exported header.
struct Exported {
    const char* name;
    std::string comment;
    std::string parameters;  ///< after the workspace
    /// The arrays of its program by port, as expressions. `result` is the number that it returns.
    std::vector<std::pair<int, std::string>> inputs, outputs;
    bool draws = false;   ///< it has the parameters `seed` and `first_row`
    Generated generated;  ///< for Target::alone, under the name `struct_name(name)`
};

inline std::string struct_name(const std::string& function) { return "Generated_" + function; }

struct Header {
    std::string space;  ///< the namespace
    int features, context;
    DType dtype;
    Weights weights;  ///< on the host
    std::vector<Exported> functions;
};

/// A file that needs no other, with the weights in it.
std::string header_source(const Header& header);

}  // namespace flowgpu::kernels::generator
