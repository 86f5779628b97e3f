#include "src/compiler/assembler.hpp"

#include <algorithm>

#include "kernels/first_fit.hpp"

namespace flowgpu::compiler {
namespace {

template <class Function>
void for_each_buffer(const Instruction& instruction, Function function) {
    for (const Slots* slots : {&instruction.reads, &instruction.writes}) {
        for (const Slot slot : *slots) {
            if (slot) function(slot.buffer);
        }
    }
}

}  // namespace

Slots run_of(Slot first, int count) {
    Slots slots(count);
    for (int i = 0; i < count; ++i) slots[i] = first + i;
    return slots;
}

std::int32_t Linker::table(const Slots& slots) {
    const auto position = static_cast<std::int32_t>(program().tables.size());
    for (const Slot slot : slots) program().tables.push_back((*this)(slot));
    return position;
}

std::int32_t Linker::constants(const std::vector<double>& values) {
    std::vector<double>& all = program().constants;
    const auto position =
        static_cast<std::int32_t>(std::ranges::search(all, values).begin() - all.begin());
    if (position == std::ssize(all)) all.insert(all.end(), values.begin(), values.end());
    return position;
}

Slot Assembler::allocate(int count) {
    sizes_.push_back(count);
    return {static_cast<int>(sizes_.size()) - 1, 0};
}

std::vector<const Instruction*> Assembler::live_instructions() const {
    std::vector<bool> needed(sizes_.size());
    std::vector<const Instruction*> live;
    for (auto instruction = instructions_.rbegin(); instruction != instructions_.rend();
         ++instruction) {
        const bool useful =
            instruction->writes.empty() || std::ranges::any_of(instruction->writes, [&](Slot slot) {
                return slot && needed[slot.buffer];
            });
        if (!useful) continue;
        for (const Slot slot : instruction->reads) {
            if (slot) needed[slot.buffer] = true;
        }
        live.push_back(&*instruction);
    }
    std::ranges::reverse(live);
    std::ranges::stable_partition(live, &Instruction::once);
    return live;
}

std::vector<int> Assembler::place_buffers(const std::vector<const Instruction*>& live,
                                          kernels::Program& program) const {
    std::vector<const Instruction*> last_use(sizes_.size());
    for (const Instruction* instruction : live) {
        for_each_buffer(*instruction, [&](int buffer) { last_use[buffer] = instruction; });
    }
    for (const Instruction* instruction : live) {
        if (instruction->once)
            for_each_buffer(*instruction, [&](int buffer) { last_use[buffer] = nullptr; });
    }
    std::vector<int> starts(sizes_.size(), kernels::none);
    kernels::FirstFit slots;
    for (const Instruction* instruction : live) {
        for_each_buffer(*instruction, [&](int buffer) {
            if (starts[buffer] != kernels::none) return;
            const int size = std::max(sizes_[buffer], 1);
            if (!program.tiling.generated) {
                starts[buffer] = slots.take(size);
                program.slots = slots.peak();
                return;
            }
            program.buffers.push_back(starts[buffer] = program.slots);
            program.slots += size;
        });
        for_each_buffer(*instruction, [&](int buffer) {
            if (last_use[buffer] == instruction) slots.release(starts[buffer]);
        });
    }
    return starts;
}

std::optional<kernels::Program> Assembler::assemble(const kernels::Tiling& tiling) const {
    kernels::Program program;
    program.tiling = tiling;
    const std::vector<const Instruction*> live = live_instructions();
    Linker linker(program, place_buffers(live, program));
    if (program.slots > tiling.max_slots) return std::nullopt;
    for (const Instruction* instruction : live) {
        linker.set_narrow(instruction->narrow);
        program.ops.push_back(instruction->link(linker));
        program.ops.back().narrow = instruction->narrow;
        program.prologue += instruction->once ? 1 : 0;
    }
    const auto is_backward = [](const kernels::Op& op) {
        return op.code >= kernels::Code::scatter;
    };
    program.forward = static_cast<std::int32_t>(std::ranges::find_if(program.ops, is_backward) -
                                                program.ops.begin());
    linker.link_repeats();
    return program;
}

}  // namespace flowgpu::compiler
