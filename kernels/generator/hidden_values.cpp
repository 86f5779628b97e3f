#include "kernels/generator/hidden_values.hpp"

namespace flowgpu::kernels::generator {
namespace {

Expression range_of(Units units) { return listed(number(units.begin), number(units.end)); }

/// The arguments of Warp::load and Warp::store.
Expression place_of(Units units) {
    if (units.whole()) return slot(units.first);
    return listed(code(slot(units.inside()), " - ", number(units.begin)), range_of(units));
}

}  // namespace

Expression HiddenValues::read(Units units, const char* type) const {
    if (units.empty()) return code("Floats{}");
    if (!buffers_->in_threads(units.inside()))
        return code("warp.load<", type, ">(", place_of(units), ")");
    const auto found = columns_.find(units.first);
    return found == columns_.end() ? code("Floats{}") : code(variable(found->second));
}

void HiddenValues::write(Units units, Statement statement, bool clean) {
    const int buffer = buffers_->index_of(units.inside());
    if (buffers_->in_threads(units.inside())) {
        const bool known = columns_.contains(units.first);
        if (!units.whole() && (known || !clean))
            statement.code = code(
                "warp.merge(", listed(statement.code, read(units, "float"), range_of(units)), ")");
        if (!known) columns_[units.first] = listing_->declare(Variable::columns);
        statement.target = columns_[units.first];
        halves_[buffer].erase(buffers_->offset_of(units.first) / block_width);
    } else {
        statement.code = code("warp.store(", listed(statement.code, place_of(units)), ")");
        forget(buffer);
    }
    listing_->statements.push_back(std::move(statement));
}

void HiddenValues::keep_signs(int buffer) {
    const Buffers::Buffer& whole = buffers_->all()[buffer];
    const int each = 128 / design_.own();  // how many units a word has room for
    for (int first = 0; first < whole.size; first += each) {
        const int word = listing_->declare(Variable::signs);
        Expression strips;
        for (int unit = first; unit < std::min(first + each, whole.size); unit += 8) {
            strips.append(code(unit > first ? ", " : "",
                               read(Units::of_run(whole.start, whole.size, unit), "float")));
            signs_[whole.start + unit] =
                code("Floats::of_signs(", listed(variable(word), (unit - first) / 8), ")");
        }
        listing_->statements.push_back(
            {.code = code("signs_of(", strips, ")"), .cost = 64, .target = word});
    }
}

Expression HiddenValues::read_signs(Units units) const {
    const auto found = signs_.find(units.first);
    return found == signs_.end() ? read(units, "float") : found->second;
}

std::map<int, int> HiddenValues::split(int buffer, int begin, int end, int op) {
    const Buffers::Buffer& whole = buffers_->all()[buffer];
    std::map<int, Halves>& known = halves_[buffer];
    std::map<int, int> variables;
    for (int first = 0; first < whole.size; first += block_width) {
        const bool wanted = first < end && first + block_width > begin;
        if (!wanted && !columns_.contains(whole.start + first)) continue;
        if (buffers_->is_unfinished(whole.start + first, op)) continue;
        const int low = whole.in_threads ? first : std::max(begin, first);
        const int high = std::min(whole.in_threads ? whole.size : end, first + block_width);
        auto found = known.find(first / block_width);
        if (found == known.end() || found->second.begin != low || found->second.end != high) {
            const auto side = [&](int skip) {
                return read(Units::of_run(whole.start + low, high - low, first - low + skip),
                            "float");
            };
            found = known
                        .insert_or_assign(first / block_width,
                                          Halves{listing_->declare(Variable::halves), low, high})
                        .first;
            listing_->statements.push_back({.code = code("split(", listed(side(0), side(8)), ")"),
                                            .cost = 27 * design_.own(),
                                            .registers = whole.in_threads ? 0 : 4 * design_.own(),
                                            .target = found->second.variable});
        }
        variables[first / block_width] = found->second.variable;
    }
    return variables;
}

}  // namespace flowgpu::kernels::generator
