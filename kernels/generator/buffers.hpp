#pragma once

#include <span>

#include "kernels/fused/program.hpp"

namespace flowgpu::kernels::generator {

/// Decides where each buffer of a program lives. One that only products and pointwise operations
/// touch stays in the threads that computed it. The others get slots in shared memory.
class Buffers {
public:
    struct Buffer {
        int start = 0, size = 0;
        bool in_threads = true;
        /// Its columns are data, or derive from it without a network in between, so their sizes may
        /// differ by any factor.
        bool is_data = false;
        bool is_input = false, is_output = false;  ///< of a product
        int first_op = none, last_op = none;
    };

    /// `wide` says that the program is in float64.
    Buffers(const Program& program, bool wide);

    [[nodiscard]] int index_of(int slot) const;
    [[nodiscard]] const Buffer& of(int slot) const { return all_[index_of(slot)]; }
    [[nodiscard]] int offset_of(int slot) const { return slot - of(slot).start; }
    [[nodiscard]] bool in_threads(int slot) const { return slot != none && of(slot).in_threads; }
    [[nodiscard]] std::span<const Buffer> all() const { return all_; }

    /// Whether no hidden layer that an earlier operation began is needed by this one or later.
    [[nodiscard]] bool between_networks(int op) const { return crossing_[op] == 0; }
    [[nodiscard]] int widest_hidden_layer() const;

private:
    Buffer& at(int slot) { return all_[index_of(slot)]; }
    void note_product(const Program& program, const Product& op);
    /// Returns whether that moved a buffer.
    bool keep_together(const std::vector<int>& slots);

    std::vector<Buffer> all_;
    std::vector<int> crossing_;
};

/// The runs that an operation works on unit by unit, or nothing if it is of another kind.
std::vector<int> pointwise_runs(const Program& program, const Op& op);

}  // namespace flowgpu::kernels::generator
