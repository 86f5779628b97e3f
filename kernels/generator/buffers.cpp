#include "kernels/generator/buffers.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "kernels/generator/row_operations.hpp"
#include "kernels/warp/packing.hpp"

namespace flowgpu::kernels::generator {
namespace {

/// Every slot that an operation names.
std::vector<int> slots_of(const Program& program, const Op& op) {
    std::vector<int> slots;
    if (op.code == Code::product) {
        slots = {op.product.in, op.product.out, op.product.addend};
        std::erase(slots, none);
    } else if (op.code != Code::mark && op.code != Code::repeat) {
        Listing listing;
        listing.for_each_slot(row_statement(program, op, {.rows = 32}, listing),
                              [&](int slot) { slots.push_back(slot); });
    }
    return slots;
}

/// Whether an operation that works on rows leaves the sizes of a buffer's columns alike.
bool keeps_sizes_alike(const Op& op, int slot) {
    if (op.code == Code::normalize || op.code == Code::normalize_backward) return true;
    // A shift, unlike the many parameters of a curve, has the units of its feature.
    return op.code == Code::bijection_backward && slot == op.bijection.work &&
           op.bijection.feature_stride > 2;
}

}  // namespace

std::vector<int> pointwise_runs(const Program& program, const Op& op) {
    if (op.code == Code::scatter) {
        const auto table = std::span(program.tables).subspan(op.shuffle.table, op.shuffle.count);
        const bool is_run = std::ranges::adjacent_find(
                                table, [](int a, int b) { return b != a + 1; }) == table.end() &&
                            std::ranges::upper_bound(program.buffers, table.front()) ==
                                std::ranges::upper_bound(program.buffers, table.back());
        return is_run ? std::vector{table.front(), op.shuffle.run} : std::vector<int>{};
    }
    const bool pointwise = op.code == Code::clear || op.code == Code::activate ||
                           op.code == Code::activate_backward || op.code == Code::multiply;
    return pointwise ? slots_of(program, op) : std::vector<int>{};
}

Buffers::Buffers(const Program& program, bool wide) : crossing_(program.ops.size() + 1) {
    for (std::size_t i = 0; i < program.buffers.size(); ++i) {
        const int start = program.buffers[i];
        const int size =
            (i + 1 < program.buffers.size() ? program.buffers[i + 1] : program.slots) - start;
        // Short buffers go to slots, whose positions may change from one round of a loop to the
        // next.
        all_.push_back({.start = start,
                        .size = size,
                        .in_threads = size > strip_width,
                        .is_data = size <= strip_width});
    }
    std::vector<std::vector<int>> groups;
    for (int index = 0; index < std::ssize(program.ops); ++index) {
        const Op& op = program.ops[index];
        const std::vector<int> runs = pointwise_runs(program, op);
        const bool on_rows = runs.empty() && op.code != Code::product;
        const bool in_double = wide && !op.narrow && op.code != Code::clear;
        for (const int slot : slots_of(program, op)) {
            Buffer& buffer = at(slot);
            if (on_rows || in_double || index < program.prologue) buffer.in_threads = false;
            if (on_rows && !keeps_sizes_alike(op, slot)) buffer.is_data = true;
            if (buffer.first_op == none) buffer.first_op = index;
            buffer.last_op = index;
        }
        if (op.code == Code::product) note_product(program, index, wide);
        groups.push_back(runs);
    }
    for (bool moved = true; moved;) {
        moved = false;
        for (const std::vector<int>& group : groups) moved = keep_together(group) || moved;
    }
    for (const Buffer& buffer : all_) {
        if (!buffer.in_threads || buffer.first_op == none) continue;
        ++crossing_[buffer.first_op + 1];
        --crossing_[buffer.last_op + 1];
    }
    std::partial_sum(crossing_.begin(), crossing_.end(), crossing_.begin());
}

void Buffers::note_product(const Program& program, int index, bool wide) {
    const Product& op = program.ops[index].product;
    at(op.out).is_output = true;
    const auto panels = std::span(program.panels).subspan(op.first_panel, op.panels);
    if (std::ranges::any_of(panels, [](const Panel& panel) { return panel.depth > 0; }))
        at(op.in).is_input = true;
    const int end = panels.empty() || wide ? 0 : op.out + panels.back().out + panels.back().count;
    for (int block = op.out - offset_of(op.out) % block_width; block < end; block += block_width)
        last_writes_[block] = index;
    if (op.addend != none && (offset_of(op.addend) - offset_of(op.out)) % strip_width != 0)
        at(op.addend).in_threads = false;
}

bool Buffers::keep_together(const std::vector<int>& slots) {
    const auto lines_up = [&](int slot) {
        return in_threads(slot) && (offset_of(slot) - offset_of(slots.front())) % strip_width == 0;
    };
    if (std::ranges::all_of(slots, lines_up)) return false;
    bool moved = false;
    for (const int slot : slots) moved = std::exchange(at(slot).in_threads, false) || moved;
    return moved;
}

int Buffers::index_of(int slot) const {
    return static_cast<int>(std::ranges::upper_bound(all_, slot, {}, &Buffer::start) -
                            all_.begin()) -
           1;
}

int Buffers::widest_hidden_layer() const {
    int widest = 0;
    for (const Buffer& buffer : all_) {
        if (buffer.is_input && buffer.is_output) widest = std::max(widest, buffer.size);
    }
    return widest;
}

}  // namespace flowgpu::kernels::generator
