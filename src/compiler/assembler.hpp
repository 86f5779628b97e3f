#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "src/compiler/panels.hpp"

namespace flowgpu::compiler {

/// A place in a buffer. Buffers are virtual: they get their slots when the program is complete.
struct Slot {
    int buffer = kernels::none;
    int offset = 0;

    explicit operator bool() const { return buffer != kernels::none; }
    Slot operator+(int more) const { return {buffer, offset + more}; }
    bool operator==(const Slot&) const = default;
};

using Slots = std::vector<Slot>;

/// `count` slots from `first` on.
Slots run_of(Slot first, int count);

inline Slots join(Slots first, const Slots& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

/// Turns virtual places into the numbers that operations hold.
class Linker : public PanelPacker {
public:
    Linker(kernels::Program& program, std::vector<int> starts)
        : PanelPacker(program), starts_(std::move(starts)) {}

    std::int32_t operator()(Slot slot) const {
        return slot ? starts_[slot.buffer] + slot.offset : kernels::none;
    }
    std::int32_t table(const Slots& slots);
    std::int32_t constants(const std::vector<double>& values);

private:
    std::vector<int> starts_;
};

/// An operation before linking.
struct Instruction {
    Slots reads;
    /// An instruction that writes no buffer acts outside the tile, and is always kept.
    Slots writes;
    std::function<kernels::Op(Linker&)> link;
    bool narrow = false;
    bool once = false;  ///< it belongs to the prologue
};

/// Collects instructions, drops those whose results nobody reads, and gives buffers their slots.
/// Buffers that are never alive together share slots.
class Assembler {
public:
    Slot allocate(int count);
    [[nodiscard]] int size_of(Slot slot) const { return sizes_[slot.buffer]; }
    void emit(Instruction instruction) { instructions_.push_back(std::move(instruction)); }

    /// Nothing if the program needs more slots than the tiling has.
    [[nodiscard]] std::optional<kernels::Program> assemble(const kernels::Tiling& tiling) const;

private:
    [[nodiscard]] std::vector<const Instruction*> live_instructions() const;
    /// The first slot of each buffer. It counts the program's slots too.
    std::vector<int> place_buffers(const std::vector<const Instruction*>& live,
                                   kernels::Program& program) const;

    std::vector<int> sizes_;
    std::vector<Instruction> instructions_;
};

}  // namespace flowgpu::compiler
