#include "src/io/dialect.hpp"

#include <algorithm>
#include <map>

#include "kernels/message.hpp"

namespace flowgpu::io {
namespace {

using Cells = std::vector<std::string>;

bool is_number(const std::string& cell) {
    return parse_number<double>(cell, DecimalMark::either).has_value();
}

/// Whether a cell could be a column's name, rather than a damaged or missing number.
bool is_name(const std::string& cell) {
    const auto is_letter = [](unsigned char letter) {
        return letter >= 0x80 || (letter | 0x20U) - 'a' < 26U;
    };
    return std::ranges::any_of(cell, is_letter) && !is_number(cell) && !is_missing(cell);
}

/// The lines that are neither blank nor comments, cut at one delimiter.
struct Sample {
    char delimiter;
    std::vector<Cells> rows;
    std::vector<std::size_t> lines;  ///< where each row stands
    std::size_t width = 0;           ///< the usual number of cells in a row that holds numbers
    double score = 0;                ///< how well the rows make a table of numbers

    Sample(std::span<const std::string_view> text, char separator) : delimiter(separator) {
        std::map<std::size_t, double> scores;  // by width
        for (std::size_t line = 0; line < text.size(); ++line) {
            if (is_blank(text[line]) || is_comment(text[line])) continue;
            lines.push_back(line);
            const Cells& cells = rows.emplace_back(split_cells(text[line], delimiter));
            const auto numbers = std::ranges::count_if(cells, is_number);
            const auto empty = numbers > 0 ? std::ranges::count(cells, "") : 0;
            double& total = scores[cells.size()] +=
                static_cast<double>(numbers + empty) / static_cast<double>(cells.size());
            if (total >= score) std::tie(score, width) = std::pair(total, cells.size());
        }
    }

    /// The first of the rows that look like data. What stands above it is titles and the header.
    [[nodiscard]] std::size_t first_data_row() const {
        std::size_t data = 0;
        for (std::size_t row = 0; row < rows.size(); ++row) {
            const Cells& cells = rows[row];
            const bool words =
                std::ranges::none_of(cells, is_number) && std::ranges::any_of(cells, is_name);
            const bool full = cells.size() == width && !cells.back().empty();
            // A title may hold numbers, but it starts with a word where the data has a number.
            const bool titled =
                is_name(cells[0]) && (cells.size() != width || is_number(rows.back()[0]));
            if (words ||
                (titled && !full && std::ranges::count(cells, "") + 2 >= std::ssize(cells)) ||
                (titled && cells.size() != width)) {
                data = row + 1;
            } else if (!titled || row > data + 8) {
                break;  // otherwise a header further down may yet show this row to be a title
            }
        }
        return data;
    }
};

Sample best_sample(std::span<const std::string_view> lines) {
    Sample best(lines, ',');
    for (const char delimiter : {';', '\t', '|', aligned}) {
        Sample sample(lines, delimiter);
        const bool splits = sample.width > 1;
        // Decimal commas in a single column look like two columns, unless a header tells otherwise.
        const bool one_name = best.delimiter == ',' && best.width == 2 &&
                              sample.score >= best.score && best.rows[0].size() == 1 &&
                              best.first_data_row() == 1 && delimiter == ';' &&
                              std::ranges::none_of(lines, [](std::string_view line) {
                                  return line.find('.') != std::string_view::npos;
                              });
        if (splits ? sample.score > best.score ||
                         (best.width == 1 && sample.score == best.score && sample.score > 0)
                   : one_name)
            best = std::move(sample);
    }
    return best;
}

/// Whether the comma could as well group thousands: 1,234.
bool may_group_thousands(std::string_view cell) {
    if (cell.starts_with('-') || cell.starts_with('+')) cell.remove_prefix(1);
    const std::size_t comma = cell.find(',');
    return comma >= 1 && comma <= 3 && cell.size() == comma + 4 && cell[0] != '0';
}

DecimalMark find_mark(const Sample& sample, std::size_t first_row, const InputFile& file) {
    int points = 0;
    int commas = 0;
    bool certain = sample.delimiter == ';' && sample.width > 1;
    std::string example;
    for (std::size_t row = first_row; row < sample.rows.size(); ++row) {
        for (const std::string& cell : sample.rows[row]) {
            if (!is_number(cell)) continue;
            points += cell.find('.') != std::string::npos ? 1 : 0;
            if (cell.find(',') == std::string::npos) continue;
            if (commas++ == 0) example = message("line ", sample.lines[row] + 1, ": \"", cell, '"');
            certain = certain || !may_group_thousands(cell);
        }
    }
    if (commas == 0 && points == 0 && certain) return DecimalMark::either;
    if (commas <= points) return DecimalMark::point;
    if (!certain)
        file.fail(example +
                  " may have a decimal comma or a thousands separator; save the numbers with "
                  "decimal points, ungrouped");
    return DecimalMark::comma;
}

/// Whether the row is 0, 1, 2, ..., which is what pandas heads unnamed columns with.
bool counts_up(std::span<const std::string> cells) {
    for (std::size_t i = 0; i < cells.size(); ++i) {
        if (cells[i] != std::to_string(i)) return false;
    }
    return true;
}

/// Skips a first row of numbers that is a header, and tells if there was one.
bool has_numbered_header(const Sample& sample, std::size_t row, const ReadOptions& options,
                         const InputFile& file) {
    if (row > 0 || sample.rows.empty()) return false;
    const std::span<const std::string> cells = sample.rows[0];
    if (options.header || (cells.size() > 1 && cells[0].empty() && counts_up(cells.subspan(1))))
        return options.header.value_or(true);
    const auto fractional = [](const std::string& cell) {
        return cell.find_first_of(".,") != std::string::npos;
    };
    if (cells.size() > 1 && counts_up(cells) && sample.rows.size() > 1 &&
        std::ranges::all_of(sample.rows[1], fractional)) {
        file.fail(message(
            "line ", sample.lines[0] + 1,
            " counts 0, 1, ..., which may be data or a header; say which with the header option"));
    }
    return false;
}

void find_names(const Sample& sample, std::size_t first_row,
                std::span<const std::string_view> preamble, Columns& columns) {
    const std::size_t count = columns.count;
    for (std::size_t row = first_row; row-- > 0;) {
        Cells names = sample.rows[row];
        if (names.back().starts_with('[') || names.back().starts_with('('))
            continue;  // a row of units
        while (names.size() > count && names.back().empty()) names.pop_back();
        // R leaves out the cell above its row names, which count from 1.
        const bool above_row_names = names.size() + 1 == count && first_row < sample.rows.size() &&
                                     sample.rows[first_row][0] == "1" &&
                                     preamble[sample.lines[row]].starts_with('"');
        if (above_row_names) names.insert(names.begin(), "");
        if (names.size() != count || names.back().empty()) break;  // a title
        columns.first_is_index = names[0].empty();
        if (!counts_up(std::span(names).subspan(columns.first_is_index ? 1 : 0)))
            columns.names = std::move(names);
        return;
    }
    if (!preamble.empty() && is_comment(preamble.back())) {  // as numpy.savetxt writes a header
        Cells names = split_cells(trimmed(preamble.back()).substr(1), sample.delimiter);
        columns.names_are_a_guess = names.size() == count;
        if (columns.names_are_a_guess) columns.names = std::move(names);
    }
}

}  // namespace

Dialect find_dialect(std::span<const std::string_view> lines, const ReadOptions& options,
                     const InputFile& file) {
    const Sample sample = best_sample(lines);
    if (sample.rows.empty()) file.fail("the file holds no table");
    std::size_t first_row = options.header == false ? 0 : sample.first_data_row();
    if (has_numbered_header(sample, first_row, options, file)) ++first_row;

    Dialect dialect{sample.delimiter, find_mark(sample, first_row, file), {}, 0};
    dialect.preamble_lines =
        first_row < sample.rows.size() ? sample.lines[first_row] : lines.size();
    if (first_row == sample.rows.size() && first_row > 1)
        file.fail(message("there are no numbers in the first ", lines.size(), " lines"));
    // Some programs end every line with a delimiter.
    std::size_t count = sample.width;
    const auto ends_early = [&](const Cells& cells) {
        return cells.size() < count || cells[count - 1].empty();
    };
    while (count > 1 && std::ranges::all_of(sample.rows, ends_early)) --count;
    dialect.columns.count = static_cast<int>(count);
    find_names(sample, first_row, lines.first(dialect.preamble_lines), dialect.columns);
    return dialect;
}

}  // namespace flowgpu::io
