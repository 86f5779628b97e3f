#include "kernels/generator/products.hpp"

#include <limits>

namespace flowgpu::kernels::generator {
namespace {

/// Inputs that one round of instructions takes.
struct Step {
    int first;  ///< among the product's inputs; negative if they start inside the step
    Operands operands;
};

/// A strip of outputs, with the steps that are not all masked.
struct PlannedStrip {
    std::vector<int> steps;
    std::vector<Source> sources;      ///< as in Strip
    std::vector<Fragment> fragments;  ///< those that have been emitted

    [[nodiscard]] bool next_is(int step) const {
        return fragments.size() < steps.size() && steps[fragments.size()] == step;
    }
};

class ProductWriter {
public:
    ProductWriter(const Writing& writing, int index)
        : writing_(writing),
          index_(index),
          op_(writing.program.ops[index]),
          product_(op_.product),
          panels_(std::span(writing.program.panels).subspan(product_.first_panel, product_.panels)),
          outputs_(panels_.back().out + panels_.back().count),
          wide_(writing.design.is_double(op_)),
          in_halves_(!wide_ && !writing.buffers.of(product_.in).is_data),
          shift_(in_halves_ ? writing.buffers.offset_of(product_.in) : 0) {
        for (const int run : {product_.addend, product_.out}) {
            if (writing.buffers.in_threads(run))
                phase_ = writing.buffers.offset_of(run) % strip_width;
        }
        std::vector<int> key{phase_};
        for (const Panel& panel : panels_) {
            key.insert(key.end(), {panel.data, panel.count, panel.in, panel.depth});
            if (panel.depth == 0) continue;
            begin_ = std::min(begin_, panel.in);
            end_ = std::max(end_, panel.in + panel.depth);
        }
        plan_steps();
        for (const Step& step : steps_)
            key.insert(key.end(), {step.first, static_cast<int>(step.operands)});
        key.push_back(wide_ ? 1 : 0);
        int words = 0;
        for (int first = -phase_; first < outputs_; first += strip_width) {
            strips_.push_back(plan_strip(first));
            words += head_words + fragment_words * static_cast<int>(strips_.back().steps.size());
        }
        writing.stream.begin_product(key, words,
                                     end_ > 0 && writing.buffers.between_networks(index));
    }

    /// A few strips at a time, so that their sums fit in registers beside the inputs.
    void write() {
        if (in_halves_ && end_ > 0)
            halves_ = writing_.values.split(writing_.buffers.index_of(product_.in), shift_ + begin_,
                                            shift_ + end_, index_);
        const int count = static_cast<int>(strips_.size());
        const int pieces = ceil_div(count, 32 / strip_registers());
        for (int piece = 0; piece < pieces; ++piece)
            write_piece(count * piece / pieces, count * (piece + 1) / pieces);
    }

private:
    [[nodiscard]] int strip_registers() const { return writing_.design.own() * (wide_ ? 4 : 2); }
    /// The variable for strip `index` of a piece.
    [[nodiscard]] Expression sums(int index) const { return code(wide_ ? "d" : "s", index); }

    /// Halves are made in blocks of the whole buffer, however its units are shared among products.
    void plan_steps() {
        for (int first = -shift_; first < end_ && end_ > 0;) {
            const bool halves = in_halves_ && (first + shift_) % block_width == 0 &&
                                !writing_.buffers.is_unfinished(product_.in + first, index_);
            steps_.push_back({first, halves  ? Operands::halves
                                     : wide_ ? Operands::doubles
                                             : Operands::tf32});
            first += step_of(steps_.back().operands);
        }
    }

    [[nodiscard]] PlannedStrip plan_strip(int first) const {
        const int depth = shift_ + end_ + block_width;
        std::vector<Source> dense(static_cast<std::size_t>(strip_width) * depth, zero_source);
        PlannedStrip strip{.sources = std::vector(strip_width, zero_source)};
        const Source* const packed = writing_.program.packings[op_.narrow ? 1 : 0].weights.data();
        for (int output = std::max(first, 0); output < std::min(first + strip_width, outputs_);
             ++output) {
            const Panel& panel = *(std::ranges::upper_bound(panels_, output, {}, &Panel::out) - 1);
            const Source* const block = packed + panel.data;
            strip.sources[output - first] = block[output - panel.out];
            for (int k = 0; k < panel.depth; ++k)
                dense[(output - first) * depth + shift_ + panel.in + k] = block[packed_position(
                    writing_.program.tiling, panel.count, output - panel.out, k)];
        }
        for (int step = 0; step < std::ssize(steps_); ++step) {
            const auto before = std::ssize(strip.sources);
            for (int output = 0; output < strip_width; ++output) {
                const auto start = dense.begin() + output * depth + shift_ + steps_[step].first;
                strip.sources.insert(strip.sources.end(), start,
                                     start + step_of(steps_[step].operands));
            }
            const bool masked = std::all_of(strip.sources.begin() + before, strip.sources.end(),
                                            [](Source source) { return source == zero_source; });
            masked ? strip.sources.resize(before) : strip.steps.push_back(step);
        }
        return strip;
    }

    StreamWriter::Place reserve(int words, int registers) {
        const StreamWriter::Place place = writing_.stream.reserve(words);
        if (place.starts_stage)
            writing_.listing.statements.push_back({code("weights.advance()"), 40, registers});
        return place;
    }

    [[nodiscard]] Expression inputs_of(const Step& step) const {
        if (step.operands == Operands::halves)
            return code(variable(halves_.at((step.first + shift_) / block_width)));
        return writing_.values.read(
            Units::of_run(product_.in + begin_, end_ - begin_, step.first - begin_),
            writing_.design.type_of(op_));
    }

    void write_step(int step, std::span<PlannedStrip> piece, int registers) {
        const int count = static_cast<int>(std::ranges::count_if(
            piece, [&](const PlannedStrip& strip) { return strip.next_is(step); }));
        if (count == 0) return;
        const StreamWriter::Place place = reserve(count * fragment_words, registers);
        Expression present;
        for (int j = 0, position = place.position; j < std::ssize(piece); ++j) {
            if (!piece[j].next_is(step)) continue;
            piece[j].fragments.push_back(
                {steps_[step].operands, std::exchange(position, position + fragment_words)});
            present.append(code(", ", sums(j)));
        }
        const int own = writing_.design.own();
        writing_.listing.statements.push_back(
            {code("add_step<", writing_.design.rough, ">(", inputs_of(steps_[step]),
                  ", weights.fragments + ", number(place.offset), present, ")"),
             count * (1 + 7 * own / 2) + 4 * own, registers});
    }

    void write_piece(int first, int last) {
        const int registers = (last - first + 2) * strip_registers();
        Expression all = sums(0);
        for (int j = 1; j < last - first; ++j) all.append(code(", ", sums(j)));
        writing_.listing.statements.push_back({code("start_sums(", all, ")"), 0, registers});
        for (int step = 0; step < std::ssize(steps_); ++step)
            write_step(step, std::span(strips_).subspan(first, last - first), registers);

        // Whole cache lines, so that the fragments after the heads stay aligned.
        const StreamWriter::Place heads =
            reserve(round_up(last - first, 2) * head_words, registers);
        for (int j = first; j < last; ++j) {
            const int head = (j - first) * head_words;
            writing_.stream.add_strip(wide_, heads.position + head, strips_[j].fragments,
                                      strips_[j].sources);
            Expression value = code("outputs(", sums(j - first), ", weights.heads[",
                                    number(heads.offset + head), "])");
            const int skip = j * strip_width - phase_;
            if (product_.addend != none)
                value.append(
                    code(" + ", writing_.values.read(Units::of_run(product_.addend, outputs_, skip),
                                                     writing_.design.type_of(op_))));
            if (product_.rectifier != Activation::none)
                value =
                    code("activated<", static_cast<int>(product_.rectifier), ", 0>(", value, ")");
            writing_.values.write(
                Units::of_run(product_.out, outputs_, skip),
                {value, 3 + 4 * writing_.design.own(), (last - j) * strip_registers()},
                product_.addend == none);
        }
    }

    const Writing& writing_;
    int index_;
    const Op& op_;
    const Product& product_;
    std::span<const Panel> panels_;
    int outputs_;
    bool wide_;
    bool in_halves_;  ///< but for blocks that are unfinished
    int shift_;       ///< how many places the first step has before the first input
    int phase_ = 0;   ///< likewise, the first strip before the first output
    int begin_ = std::numeric_limits<int>::max();  ///< the inputs that have weights
    int end_ = 0;
    std::vector<Step> steps_;
    std::vector<PlannedStrip> strips_;
    std::map<int, int> halves_;  ///< variables by block
};

}  // namespace

void write_product(const Writing& writing, int index) { ProductWriter(writing, index).write(); }

}  // namespace flowgpu::kernels::generator
