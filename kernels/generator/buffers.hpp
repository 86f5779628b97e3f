#pragma once

#include <map>
#include <span>

#include "kernels/fused/program.hpp"

namespace flowgpu::kernels::generator {

/// How many units of a hidden layer are split into halves together.
inline constexpr int block_width = 16;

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
    /// Whether a sweep will add units to the block that starts at `slot` after operation `op`.
    /// Never in mixed precision, where a network must give the same bits at once and level by
    /// level.
    [[nodiscard]] bool is_unfinished(int slot, int op) const {
        const auto found = last_writes_.find(slot);
        return found != last_writes_.end() && found->second > op && in_threads(slot);
    }
    [[nodiscard]] int widest_hidden_layer() const;

private:
    Buffer& at(int slot) { return all_[index_of(slot)]; }
    void note_product(const Program& program, int index, bool wide);
    /// Returns whether that moved a buffer.
    bool keep_together(const std::vector<int>& slots);

    std::vector<Buffer> all_;
    std::vector<int> crossing_;
    std::map<int, int> last_writes_;  ///< operations, by the first slot of a block
};

/// The runs that an operation works on unit by unit, or nothing if it is of another kind.
std::vector<int> pointwise_runs(const Program& program, const Op& op);

}  // namespace flowgpu::kernels::generator
