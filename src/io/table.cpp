#include "src/io/table.hpp"

#include <algorithm>
#include <charconv>

#include "kernels/message.hpp"

namespace flowgpu::io {
namespace {

std::string listed(const std::vector<std::string>& names) {
    constexpr std::size_t most = 30;
    std::string text;
    for (std::size_t i = 0; i < std::min(names.size(), most); ++i)
        text += message(i == 0 ? "\"" : ", \"", names[i], '"');
    return names.size() > most ? text + ", ..." : text;
}

/// "3" or "3-5".
std::optional<std::pair<int, int>> parse_range(std::string_view text) {
    const char* const end = text.data() + text.size();
    std::pair<int, int> range;
    auto result = std::from_chars(text.data(), text.data() + text.size(), range.first);
    range.second = range.first;
    if (result.ec == std::errc{} && result.ptr != end && *result.ptr == '-')
        result = std::from_chars(result.ptr + 1, end, range.second);
    return result.ec == std::errc{} && result.ptr == end ? std::optional(range) : std::nullopt;
}

}  // namespace

int TableSource::find_name(const Columns& columns, const std::string& name) const {
    const auto matches = std::ranges::count(columns.names, name);
    if (matches > 1)
        file_.fail(message(matches, " columns are named \"", name, "\"; pick them by number"));
    if (matches == 0) {
        file_.fail(message("there is no column \"", name, "\": ",
                           columns.names.empty() ? "the file has no header"
                                                 : "the columns are " + listed(columns.names),
                           "; pick columns by number"));
    }
    return static_cast<int>(std::ranges::find(columns.names, name) - columns.names.begin());
}

void TableSource::add_choice(const Columns& columns, const std::string& choice) {
    const auto range = parse_range(choice);
    if (!range) return chosen_.push_back(find_name(columns, choice));
    if (range->first < 1 || range->second > columns.count || range->first > range->second) {
        file_.fail(message("there is no column ", choice, ": they are numbered from 1 to ",
                           columns.count));
    }
    for (int column = range->first; column <= range->second; ++column)
        chosen_.push_back(column - 1);
}

void TableSource::choose(const Columns& columns, const ReadOptions& options) {
    const auto offered = [&](const std::string& name) {
        return std::ranges::count(columns.names, name) == 1;
    };
    const bool by_name =
        !options.names.empty() && !columns.names.empty() &&
        (!columns.names_are_a_guess || std::ranges::all_of(options.names, offered));
    if (!options.columns.empty()) {
        for (const std::string& choice : options.columns) add_choice(columns, choice);
    } else if (by_name) {
        for (const std::string& name : options.names) chosen_.push_back(find_name(columns, name));
    } else {
        for (int column = columns.first_is_index ? 1 : 0; column < columns.count; ++column)
            chosen_.push_back(column);
    }
    if (options.width > 0 && width() != options.width) {
        file_.fail(message(width(), width() == 1 ? " column is " : " columns are ",
                           options.columns.empty() ? "in the file" : "picked",
                           ", where the flow needs ", options.width,
                           width() > options.width ? "; pick columns by name or number" : ""));
    }
    if (chosen_.empty()) file_.fail("the file has no columns");

    // Names are worth remembering only if they can find the same columns again.
    if (columns.names.empty() || (columns.names_are_a_guess && !by_name && options.columns.empty()))
        return;
    for (const int column : chosen_) names_.push_back(columns.names[column]);
    std::vector<std::string> sorted = names_;
    std::ranges::sort(sorted);
    if (sorted.front().empty() || std::ranges::adjacent_find(sorted) != sorted.end())
        names_.clear();
}

}  // namespace flowgpu::io
