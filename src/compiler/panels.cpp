#include "src/compiler/panels.hpp"

#include <algorithm>
#include <limits>
#include <string_view>
#include <utility>

#include "flowgpu/error.hpp"

namespace flowgpu::compiler {
namespace {

using kernels::ceil_div;
using kernels::Panel;
using kernels::round_up;

/// The inputs [begin, end) that hold all of some outputs' weights.
struct Reach {
    int begin = std::numeric_limits<int>::max();
    int end = 0;

    void include(Reach other) {
        begin = std::min(begin, other.begin);
        end = std::max(end, other.end);
    }
    [[nodiscard]] int depth() const { return std::max(0, end - begin); }
};

Reach reach_of(const Matrix& matrix, int output) {
    int end = matrix.inputs;
    while (end > 0 && matrix.weight(output, end - 1) == zero_source) --end;
    if (end == 0) return {};
    int begin = 0;
    while (matrix.weight(output, begin) == zero_source) ++begin;
    return {begin, end};
}

/// The cheapest cut, by dynamic programming. A wide panel loads each input once for many outputs,
/// and a narrow one follows the edge of a block-triangular matrix more closely.
std::vector<Panel> cut(const Matrix& matrix, const kernels::Tiling& tiling) {
    const int outputs = matrix.outputs;
    const int widest = std::min(tiling.panel_width,
                                round_up(ceil_div(outputs, tiling.workers), tiling.panel_granule));
    std::vector<Reach> reaches(outputs);
    for (int output = 0; output < outputs; ++output) {
        reaches[output] = reach_of(matrix, output);
        // Tensor cores add eight inputs at a time. However a matrix is cut, they are the same
        // eight.
        if (tiling.layout == kernels::Tiling::Layout::fragments)
            reaches[output].begin -= reaches[output].begin % kernels::fragment_side;
    }

    std::vector<double> cost(outputs + 1, std::numeric_limits<double>::infinity());
    std::vector<Panel> best(outputs);
    cost[outputs] = 0;
    for (int first = outputs - 1; first >= 0; --first) {
        Reach reach;
        for (int count = 1; count <= std::min(widest, outputs - first); ++count) {
            reach.include(reaches[first + count - 1]);
            const int width = std::max(round_up(count, tiling.panel_granule), tiling.panel_minimum);
            const double total =
                cost[first + count] + (reach.depth() + 4) * (width + 0.1 * tiling.panel_minimum);
            if (total > cost[first]) continue;
            cost[first] = total;
            best[first] = {first, count, reach.depth() > 0 ? reach.begin : 0, reach.depth(), 0};
        }
    }
    std::vector<Panel> panels;
    for (int first = 0; first < outputs; first += best[first].count) panels.push_back(best[first]);
    return panels;
}

/// The sources of a panel: bias `out` at `out`, and each weight at `position(out, in)`.
template <class Position>
std::vector<Source> sources_of(const Matrix& matrix, const Panel& panel, int size,
                               Position position) {
    std::vector<Source> block(size, zero_source);
    for (int out = 0; out < panel.count; ++out) {
        if (matrix.bias) block[out] = matrix.bias(panel.out + out);
        for (int in = 0; in < panel.depth; ++in)
            block[position(out, in)] = matrix.weight(panel.out + out, panel.in + in);
    }
    return block;
}

}  // namespace

void PanelPacker::pack_product(const Matrix& matrix, kernels::Product& op) {
    const kernels::Tiling& tiling = program_->tiling;
    op.first_panel = static_cast<std::int32_t>(program_->panels.size());
    for (Panel panel : cut(matrix, tiling)) {
        const auto position = [&](int out, int in) {
            return packed_position(tiling, panel.count, out, in);
        };
        panel.data = place(
            sources_of(matrix, panel, packed_size(tiling, panel.count, panel.depth), position),
            program_->packings[narrow_ ? 1 : 0].weights, known_weights_[narrow_ ? 1 : 0]);
        program_->panels.push_back(panel);
        ++op.panels;
    }
}

void PanelPacker::pack_outer_product(const Matrix& matrix, int first_input, kernels::Product& op) {
    const kernels::Tiling& tiling = program_->tiling;
    const int granule = tiling.layout == kernels::Tiling::Layout::fragments
                            ? kernels::fragment_side
                            : transpose_granule(tiling, narrow_);
    op.first_panel = static_cast<std::int32_t>(program_->panels.size());
    for (Panel panel : cut(matrix, tiling)) {
        const int biases = round_up(panel.count, granule);
        const int depth = round_up(panel.depth, granule);
        const auto position = [&](int out, int in) { return biases + out * depth + in; };
        panel.data =
            place(sources_of(matrix, panel, biases + panel.count * depth, position),
                  program_->packings[narrow_ ? 1 : 0].gradients, known_gradients_[narrow_ ? 1 : 0]);
        panel.in += first_input;
        program_->panels.push_back(panel);
        ++op.panels;
    }
}

void PanelPacker::link_repeats() {
    for (kernels::Packing& packing : program_->packings) {
        std::vector<Source>& sources = packing.gradients;
        if (sources.empty()) continue;
        const auto [lowest, highest] = std::ranges::minmax(sources);
        std::vector<std::int32_t> latest(static_cast<std::size_t>(highest - lowest) + 1,
                                         kernels::none);
        for (std::int32_t position = 0; position < std::ssize(sources); ++position) {
            if (sources[position] == zero_source) continue;
            const std::int32_t before = std::exchange(latest[sources[position] - lowest], position);
            if (before == kernels::none) continue;
            packing.repeats.resize(sources.size(), kernels::none);
            packing.repeats[before] = position;
            sources[position] = zero_source;
        }
    }
}

std::int32_t PanelPacker::place(const std::vector<Source>& block, std::vector<Source>& all,
                                Known& known) {
    const std::size_t hash = std::hash<std::string_view>{}(
        {reinterpret_cast<const char*>(block.data()), block.size() * sizeof(Source)});
    for (auto [entry, end] = known.equal_range(hash); entry != end; ++entry) {
        const std::size_t position = entry->second;
        if (position + block.size() <= all.size() &&
            std::equal(block.begin(), block.end(), &all[position])) {
            return entry->second;
        }
    }
    if (all.size() + block.size() > std::numeric_limits<std::int32_t>::max()) {
        throw DefinitionError("the flow's packed weights outgrow 32-bit positions");
    }
    const auto position = static_cast<std::int32_t>(all.size());
    all.insert(all.end(), block.begin(), block.end());
    known.emplace(hash, position);
    return position;
}

}  // namespace flowgpu::compiler
