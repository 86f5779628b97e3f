#include "kernels/generator/products.hpp"

#include <limits>

namespace flowgpu::kernels::generator {
namespace {

/// A strip of outputs, with the steps over its inputs that are not all masked.
struct PlannedStrip {
    std::vector<int> steps;
    std::vector<Source> sources;  ///< as in Strip
    std::vector<int> positions;   ///< of its fragments in the stream, as they are emitted

    [[nodiscard]] bool next_is(int step) const {
        return positions.size() < steps.size() && steps[positions.size()] == step;
    }
};

class ProductWriter {
public:
    ProductWriter(const Writing& writing, int index)
        : writing_(writing),
          op_(writing.program.ops[index]),
          product_(op_.product),
          panels_(std::span(writing.program.panels).subspan(product_.first_panel, product_.panels)),
          outputs_(panels_.back().out + panels_.back().count),
          operands_(writing.design.is_double(op_)             ? Operands::doubles
                    : writing.buffers.of(product_.in).is_data ? Operands::tf32
                                                              : Operands::halves),
          shift_(operands_ == Operands::halves ? writing.buffers.offset_of(product_.in) : 0) {
        for (const int run : {product_.addend, product_.out}) {
            if (writing.buffers.in_threads(run))
                phase_ = writing.buffers.offset_of(run) % strip_width;
        }
        std::vector<int> key{static_cast<int>(operands_), phase_, shift_};
        for (const Panel& panel : panels_) {
            key.insert(key.end(), {panel.data, panel.count, panel.in, panel.depth});
            if (panel.depth == 0) continue;
            begin_ = std::min(begin_, panel.in);
            end_ = std::max(end_, panel.in + panel.depth);
        }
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
        if (operands_ == Operands::halves && end_ > 0)
            halves_ = writing_.values.split(writing_.buffers.index_of(product_.in), shift_ + begin_,
                                            shift_ + end_);
        const int count = static_cast<int>(strips_.size());
        const int pieces = ceil_div(count, 32 / strip_registers());
        for (int piece = 0; piece < pieces; ++piece)
            write_piece(count * piece / pieces, count * (piece + 1) / pieces);
    }

private:
    [[nodiscard]] int strip_registers() const {
        return writing_.design.own() * (operands_ == Operands::doubles ? 4 : 2);
    }
    /// The variable for strip `index` of a piece.
    [[nodiscard]] Expression sums(int index) const {
        return code(operands_ == Operands::doubles ? "d" : "s", index);
    }

    /// A step's first input. Halves are made in blocks of the whole buffer, so that a network gives
    /// the same bits whether it runs at once or level by level.
    [[nodiscard]] int first_input(int step) const { return step * step_of(operands_) - shift_; }

    [[nodiscard]] PlannedStrip plan_strip(int first) const {
        const int width = step_of(operands_);
        const int steps = end_ > 0 ? ceil_div(end_ + shift_, width) : 0;
        const int size = strip_width * width;
        PlannedStrip strip;
        strip.sources.assign(strip_width + steps * size, zero_source);
        const Source* const packed = writing_.program.packings[op_.narrow ? 1 : 0].weights.data();
        for (int output = std::max(first, 0); output < std::min(first + strip_width, outputs_);
             ++output) {
            const Panel& panel = *(std::ranges::upper_bound(panels_, output, {}, &Panel::out) - 1);
            const Source* const column = packed + panel.data + (output - panel.out);
            strip.sources[output - first] = column[0];
            for (int k = 0; k < panel.depth; ++k) {
                const int input = shift_ + panel.in + k;
                strip.sources[strip_width + input / width * size + (output - first) * width +
                              input % width] =
                    column[packed_position(writing_.program.tiling, panel.count, 0, k)];
            }
        }
        auto kept = strip.sources.begin() + strip_width;
        for (int step = 0; step < steps; ++step) {
            const auto fragment = std::span(strip.sources).subspan(strip_width + step * size, size);
            if (std::ranges::count(fragment, zero_source) == size) continue;
            strip.steps.push_back(step);
            for (const Source source : fragment) *kept++ = source;
        }
        strip.sources.erase(kept, strip.sources.end());
        return strip;
    }

    StreamWriter::Place reserve(int words, int registers) {
        const StreamWriter::Place place = writing_.stream.reserve(words);
        if (place.starts_stage)
            writing_.listing.statements.push_back({code("weights.advance()"), 40, registers});
        return place;
    }

    void write_piece(int first, int last) {
        const int own = writing_.design.own();
        const char* const type = writing_.design.type_of(op_);
        const int registers = (last - first + 2) * strip_registers();
        Expression all = sums(0);
        for (int j = 1; j < last - first; ++j) all.append(code(", ", sums(j)));
        writing_.listing.statements.push_back({code("start_sums(", all, ")"), 0, registers});
        for (int step = 0; first_input(step) < end_; ++step) {
            const auto reads = [&](const PlannedStrip& strip) { return strip.next_is(step); };
            const int count = static_cast<int>(
                std::count_if(strips_.begin() + first, strips_.begin() + last, reads));
            if (count == 0) continue;
            const StreamWriter::Place place = reserve(count * fragment_words, registers);
            Expression present;
            for (int j = first, position = place.position; j < last; ++j) {
                if (!reads(strips_[j])) continue;
                strips_[j].positions.push_back(std::exchange(position, position + fragment_words));
                present.append(code(", ", sums(j - first)));
            }
            const Expression inputs =
                operands_ == Operands::halves
                    ? code(variable(halves_.at(step)))
                    : writing_.values.read(Units::of_run(product_.in + begin_, end_ - begin_,
                                                         first_input(step) - begin_),
                                           type);
            writing_.listing.statements.push_back(
                {code("add_step<", writing_.design.rough, ">(", inputs, ", weights.fragments + ",
                      number(place.offset), present, ")"),
                 count * (1 + 7 * own / 2) + 4 * own, registers});
        }

        // Whole cache lines, so that the fragments after the heads stay aligned.
        const StreamWriter::Place heads =
            reserve(round_up(last - first, 2) * head_words, registers);
        for (int j = first; j < last; ++j) {
            const int head = (j - first) * head_words;
            writing_.stream.add_strip(operands_, heads.position + head, strips_[j].positions,
                                      strips_[j].sources);
            Expression value = code("outputs(", sums(j - first), ", weights.heads[",
                                    number(heads.offset + head), "])");
            const int skip = j * strip_width - phase_;
            if (product_.addend != none)
                value =
                    code("(", value, " + ",
                         writing_.values.read(Units::of_run(product_.addend, outputs_, skip), type),
                         ")");
            if (product_.rectifier != Activation::none)
                value =
                    code("activated<", static_cast<int>(product_.rectifier), ", 0>(", value, ")");
            writing_.values.write(Units::of_run(product_.out, outputs_, skip),
                                  {value, 3 + 4 * own, (last - j) * strip_registers()},
                                  product_.addend == none);
        }
    }

    const Writing& writing_;
    const Op& op_;
    const Product& product_;
    std::span<const Panel> panels_;
    int outputs_;
    Operands operands_;
    int shift_;      ///< how many places the first step has before the first input
    int phase_ = 0;  ///< likewise, the first strip before the first output
    int begin_ = std::numeric_limits<int>::max();  ///< the inputs that have weights
    int end_ = 0;
    std::vector<PlannedStrip> strips_;
    std::map<int, int> halves_;  ///< variables by step
};

}  // namespace

void write_product(const Writing& writing, int index) { ProductWriter(writing, index).write(); }

}  // namespace flowgpu::kernels::generator
