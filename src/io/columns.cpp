#include "src/io/columns.hpp"

#include <algorithm>
#include <charconv>
#include <optional>

#include "flowgpu/error.hpp"
#include "kernels/message.hpp"

namespace flowgpu::io {
namespace {

using Range = std::pair<int, int>;

std::string listed(const std::vector<std::string>& names) {
    constexpr std::size_t most = 30;
    std::string text;
    for (std::size_t i = 0; i < std::min(names.size(), most); ++i) {
        if (!names[i].empty()) text += message(text.empty() ? "\"" : ", \"", names[i], '"');
    }
    return names.size() > most ? text + ", ..." : text;
}

/// "3", "3-5" or "3:5".
std::optional<Range> parse_range(std::string_view text) {
    const char* const end = text.data() + text.size();
    Range range;
    auto result = std::from_chars(text.data(), text.data() + text.size(), range.first);
    range.second = range.first;
    if (result.ec == std::errc{} && result.ptr != end && (*result.ptr == '-' || *result.ptr == ':'))
        result = std::from_chars(result.ptr + 1, end, range.second);
    return result.ec == std::errc{} && result.ptr == end ? std::optional(range) : std::nullopt;
}

/// The first and the last position. A name that holds a dash or a colon is not cut there.
Range range_of(const Columns& columns, const std::string& choice) {
    if (const auto range = parse_range(choice)) {
        if (range->first >= 1 && range->second <= columns.count && range->first <= range->second)
            return {range->first - 1, range->second - 1};
        throw ArgumentError(message("there is no column ", choice, ": they are numbered from 1 to ",
                                    columns.count));
    }
    const auto offered = [&](const std::string& name) {
        return !name.empty() && std::ranges::count(columns.names, name) > 0;
    };
    for (std::size_t cut = choice.find_first_of("-:"); cut != std::string::npos && !offered(choice);
         cut = choice.find_first_of("-:", cut + 1)) {
        const std::string first = choice.substr(0, cut);
        const std::string last = choice.substr(cut + 1);
        if (!offered(first) || !offered(last)) continue;
        if (columns.find(first) > columns.find(last))
            throw ArgumentError(message("the column \"", first, "\" comes after \"", last, '"'));
        return {columns.find(first), columns.find(last)};
    }
    return {columns.find(choice), columns.find(choice)};
}

}  // namespace

int Columns::find(const std::string& name) const {
    const auto matches = std::ranges::count(names, name);
    if (matches > 1)
        throw ArgumentError(
            message(matches, " columns are named \"", name, "\"; pick them by number"));
    if (matches == 0) {
        throw ArgumentError(message(
            "there is no column \"", name,
            "\": ", names.empty() ? "the file has no header" : "the columns are " + listed(names),
            "; pick columns by number"));
    }
    return static_cast<int>(std::ranges::find(names, name) - names.begin());
}

std::vector<int> Columns::pick(const std::vector<std::string>& choices) const {
    std::vector<int> positions;
    for (const std::string& choice : choices) {
        const auto [first, last] = range_of(*this, choice);
        for (int column = first; column <= last; ++column) positions.push_back(column);
    }
    return positions;
}

}  // namespace flowgpu::io
