#include "src/io/cells.hpp"

#include <algorithm>
#include <array>
#include <charconv>

namespace flowgpu::io {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_space(char letter) { return letter == ' ' || letter == '\t'; }

/// Reads the quoted text that `rest` starts with. Two quotes stand for one.
std::string take_quoted(std::string_view& rest) {
    std::string text;
    do {
        const std::size_t close = std::min(rest.find('"', 1), rest.size());
        text += rest.substr(1, close - 1);
        rest.remove_prefix(std::min(close + 1, rest.size()));
        if (rest.starts_with('"')) text += '"';
    } while (rest.starts_with('"'));
    return text;
}

/// Rewrites a number as from_chars wants it.
std::string in_c_form(std::string_view cell) {
    constexpr std::string_view typographic_minus = "\u2212";
    std::string text;
    if (cell.starts_with(typographic_minus)) {
        text = "-";
        cell.remove_prefix(typographic_minus.size());
    } else if (cell.starts_with('+') && !cell.starts_with("+-")) {
        cell.remove_prefix(1);
    }
    for (std::size_t i = 0; i < cell.size(); ++i) {
        const char letter = cell[i];
        const bool after_mantissa = i > 0 && (is_digit(cell[i - 1]) || cell[i - 1] == '.');
        // Fortran leaves out the letter when an exponent has three digits: 0.1234-100.
        if (after_mantissa && (letter == '+' || letter == '-') && cell.size() - i == 4 &&
            cell.find('.') < i)
            text += 'e';
        if (after_mantissa && (letter == 'D' || letter == 'd')) {
            text += 'e';
        } else {
            text += letter == ',' ? '.' : letter;
        }
    }
    return text;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
    constexpr std::string_view no_break_space = "\u00a0";
    while (!text.empty() && (is_space(text.front()) || text.starts_with(no_break_space)))
        text.remove_prefix(is_space(text.front()) ? 1 : 2);
    while (!text.empty() && (is_space(text.back()) || text.ends_with(no_break_space)))
        text.remove_suffix(is_space(text.back()) ? 1 : 2);
    return text;
}

bool is_comment(std::string_view line) {
    line = trimmed(line);
    if (!line.starts_with('#'))
        return line.starts_with('%') || line.starts_with('!') || line.starts_with("//");
    const std::string_view cell = line.substr(0, line.find_first_of(",;|\t "));
    constexpr auto errors = std::to_array<std::string_view>(
        {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#NV", "#WERT!"});
    const bool too_wide_to_show = cell.find_first_not_of('#') == std::string_view::npos &&
                                  cell.size() > 2 && cell.size() < line.size() &&
                                  line[cell.size()] != ' ';
    return !too_wide_to_show && std::ranges::find(errors, cell) == errors.end();
}

bool is_blank(std::string_view line) {
    // A lone "" is how pandas writes a missing value in a single column.
    return line.find_first_not_of(" \t,;|\"\x1a") == std::string_view::npos &&
           trimmed(line) != "\"\"";
}

bool is_missing(std::string_view cell) {
    constexpr auto marks =
        std::to_array<std::string_view>({"", "?", "-", "--", ".", "NA", "N/A", "n/a", "null",
                                         "NULL", "None", "#N/A", "#DIV/0!", "#VALUE!"});
    return std::ranges::find(marks, cell) != marks.end();
}

std::vector<std::string> split_cells(std::string_view line, char delimiter) {
    const std::string_view stops =
        delimiter == aligned ? std::string_view(" \t") : std::string_view(&delimiter, 1);
    if (const std::size_t comment = line.find(" # "); line.find('"') > comment)
        line = line.substr(0, comment);
    if (delimiter == aligned) line = trimmed(line);
    std::vector<std::string> cells;
    while (true) {
        while (line.starts_with(' ') || (delimiter != '\t' && line.starts_with('\t')))
            line.remove_prefix(1);
        const std::string quoted = line.starts_with('"') ? take_quoted(line) : "";
        const std::size_t stop = line.find_first_of(stops);
        cells.emplace_back(trimmed(quoted + std::string(line.substr(0, stop))));
        if (stop == std::string_view::npos) return cells;
        line.remove_prefix(stop + 1);
    }
}

template <Real T>
std::optional<T> parse_number(std::string_view cell, DecimalMark mark) {
    if (mark != DecimalMark::either &&
        cell.find(mark == DecimalMark::point ? ',' : '.') != std::string_view::npos)
        return std::nullopt;
    const std::string text = in_c_form(cell);
    const auto parse = [&](auto& value) {
        const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
        return error == std::errc{} && stop == text.data() + text.size();
    };
    if (T value = 0; parse(value)) return value;
    if (long double wide = 0; parse(wide)) return static_cast<T>(wide);  // rounds to 0 or infinity
    return std::nullopt;
}

template std::optional<float> parse_number(std::string_view, DecimalMark);
template std::optional<double> parse_number(std::string_view, DecimalMark);

}  // namespace flowgpu::io
