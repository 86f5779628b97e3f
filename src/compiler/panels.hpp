#pragma once

#include <map>
#include <vector>

#include "src/compiler/matrix.hpp"

namespace flowgpu::compiler {

/// What the inputs of an outer product are padded to.
inline int transpose_granule(const kernels::Tiling& tiling, bool narrow) {
    return tiling.transpose_granule * (narrow && tiling.transpose_granule > 1 ? 2 : 1);
}

/// Cuts matrices into the panels of a program, and lays out their weights and gradients.
class PanelPacker {
public:
    explicit PanelPacker(kernels::Program& program) : program_(&program) {}

    [[nodiscard]] kernels::Program& program() const { return *program_; }

    /// Chooses the precision that the next matrices are packed for.
    void set_narrow(bool narrow) { narrow_ = narrow; }
    /// Links the partial gradients that belong to one source, so that one thread adds them all.
    void link_repeats();

    /// Each fills in the range of panels of `op`.
    void pack_product(const Matrix& matrix, kernels::Product& op);
    /// The matrix reads inputs from `first_input` on.
    void pack_outer_product(const Matrix& matrix, int first_input, kernels::Product& op);

private:
    using Known = std::multimap<std::size_t, std::int32_t>;

    /// Where `block` lies in `all`. It is appended unless it is there already, so a matrix that a
    /// program uses twice is packed once, and sums its gradient in one place.
    static std::int32_t place(const std::vector<Source>& block, std::vector<Source>& all,
                              Known& known);

    kernels::Program* program_;
    bool narrow_ = false;
    std::array<Known, 2> known_weights_, known_gradients_;
};

}  // namespace flowgpu::compiler
