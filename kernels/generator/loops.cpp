#include "kernels/generator/loops.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

#include "kernels/generator/listing.hpp"

namespace flowgpu::kernels::generator {
namespace {

/// Shorter bodies are left unrolled, where the compiler can overlap their loads and arithmetic.
constexpr int least_body_cost = 250;

/// `count` rounds of `period` lines each.
struct Repetition {
    int begin = 0, period = 0, count = 0;
    std::int64_t saving = 0;
};

class Printer {
public:
    Printer(std::span<const Line> lines, Tables& tables) : lines_(lines), tables_(&tables) {
        std::map<std::string_view, int> known;
        for (const Line& line : lines) {
            kinds_.push_back(known.emplace(line.text, known.size()).first->second);
            costs_.push_back(costs_.back() + line.cost);
            depths_.push_back(depths_.back() + line.nesting);
        }
    }

    /// Lines [begin, end) stand for themselves and for their like in the other rounds of the loops
    /// around them, which lie `shifts` lines further on.
    void print(int begin, int end, const std::vector<int>& shifts) {
        const Repetition loop = best_repetition(begin, end);
        if (loop.count == 0) {
            for (int i = begin; i < end; ++i) print_line(i, shifts);
            return;
        }
        print(begin, loop.begin, shifts);
        std::vector<int> inner;
        for (const int shift : shifts) {
            for (int round = 0; round < loop.count; ++round)
                inner.push_back(shift + round * loop.period);
        }
        const std::string index = index_name(counts_.size());
        emit("FLOWGPU_NO_UNROLL");
        emit(
            code("for (int ", index, " = 0; ", index, " < ", loop.count, "; ++", index, ") {").text,
            loop.count);
        counts_.push_back(loop.count);
        ++indent_;
        print(loop.begin, loop.begin + loop.period, inner);
        --indent_;
        counts_.pop_back();
        emit("}");
        print(loop.begin + loop.count * loop.period, end, shifts);
    }

    Printed printed;

private:
    static std::string index_name(std::size_t depth) { return 'i' + std::to_string(depth); }

    /// A repetition of period p holds a line at a multiple of p that equals the one p further on,
    /// so only those need to be tried.
    [[nodiscard]] Repetition best_repetition(int begin, int end) const {
        Repetition best;
        for (int period = 1; 2 * period <= end - begin; ++period) {
            const auto repeats = [&](int i) {
                return i >= begin && i + period < end && kinds_[i] == kinds_[i + period];
            };
            for (int i = begin; i + period < end; i += period) {
                if (!repeats(i)) continue;
                int first = i;
                while (repeats(first - 1)) --first;
                while (repeats(i)) ++i;
                if (i - first < period || depths_[first] != depths_[first + period]) continue;
                // A body must not cut the loop of a root search in two.
                first = static_cast<int>(
                    std::ranges::min_element(&depths_[first], &depths_[first + period]) -
                    depths_.data());
                const int count = (i - first) / period + 1;
                const std::int64_t body = costs_[first + period] - costs_[first];
                if (body >= least_body_cost && (count - 1) * body > best.saving)
                    best = {first, period, count, (count - 1) * body};
            }
        }
        return best;
    }

    /// A number as a function of the loops' indices. `values` has it for each round, innermost
    /// last.
    [[nodiscard]] std::string number_of(const std::vector<int>& values) const {
        const int size = static_cast<int>(values.size());
        Expression linear = code(values[0]);
        Expression position;
        std::vector<int> misses = values;  // of the linear formula
        std::vector<bool> is_needed(size, true);
        for (int depth = static_cast<int>(counts_.size()) - 1, stride = 1, kept = 1; depth >= 0;
             stride *= counts_[depth--]) {
            const int step = values[stride] - values[0];
            bool matters = false;
            for (int i = 0; i < size; ++i) {
                const int round = i / stride % counts_[depth];
                misses[i] -= round * step;
                matters = matters || values[i] != values[i - round * stride];
            }
            for (int i = 0; i < size && !matters; ++i)
                is_needed[i] = is_needed[i] && i / stride % counts_[depth] == 0;
            if (step != 0) linear.append(code(" + ", step, " * ", index_name(depth)));
            if (matters)
                position.append(code(" + ", std::exchange(kept, kept * counts_[depth]), " * ",
                                     index_name(depth)));
        }
        if (std::ranges::count(misses, values[0]) == size)
            return position.text.empty() ? linear.text : '(' + linear.text + ')';
        std::vector<int> table;
        for (int i = 0; i < size; ++i) {
            if (is_needed[i]) table.push_back(values[i]);
        }
        return code("tables()[", tables_->add(table), position, "]").text;
    }

    void print_line(int index, const std::vector<int>& shifts) {
        const Line& line = lines_[index];
        std::string text;
        std::size_t hole = 0;
        for (const char letter : line.text) {
            if (letter != '@') {
                text += letter;
                continue;
            }
            std::vector<int> values;
            for (const int shift : shifts) values.push_back(lines_[index + shift].numbers[hole]);
            text += number_of(values);
            ++hole;
        }
        indent_ += std::min(line.nesting, 0);
        emit(text, line.trips);
        indent_ += std::max(line.nesting, 0);
        printed.cost += line.cost;
    }

    void emit(const std::string& text, int trips = 1) {
        printed.text.append(4 * static_cast<std::size_t>(indent_), ' ');
        printed.text += trips > 1 ? code(text, "  // ", trips, " times\n").text : text + '\n';
    }

    std::span<const Line> lines_;
    Tables* tables_;
    std::vector<int> kinds_;              ///< equal for lines of equal text
    std::vector<std::int64_t> costs_{0};  ///< of all lines before each
    std::vector<int> depths_{0};          ///< likewise, their nesting
    std::vector<int> counts_;             ///< of the loops being printed
    int indent_ = 2;
};

}  // namespace

Printed print_with_loops(std::span<const Line> lines, Tables& tables) {
    Printer printer(lines, tables);
    printer.print(0, static_cast<int>(lines.size()), {0});
    return std::move(printer.printed);
}

}  // namespace flowgpu::kernels::generator
