#pragma once

#include <map>
#include <vector>

#include "src/compiler/matrix.hpp"

namespace flowgpu::compiler {

/// Cuts matrices into the panels of a program, and lays out their weights and gradients.
class PanelPacker {
public:
    explicit PanelPacker(kernels::Program& program) : program_(&program) {}

    [[nodiscard]] kernels::Program& program() const { return *program_; }

    /// Each fills in the range of panels of `op`.
    void pack_product(const Matrix& matrix, kernels::Product& op);
    /// The matrix reads inputs from `first_input` on.
    void pack_outer_product(const Matrix& matrix, int first_input, kernels::Product& op);

private:
    using Known = std::multimap<std::size_t, std::int32_t>;

    /// Where `block` lies in `all`. It is appended unless it is there already, so a matrix that a
    /// program uses twice is packed once, and sums its gradient in one place.
    static std::int32_t place(const std::vector<Source>& block, std::vector<Source>& all, Known& known);

    kernels::Program* program_;
    Known known_weights_;
    Known known_gradients_;
};

}  // namespace flowgpu::compiler
