#pragma once

// The pieces of delimited text: lines, cells and numbers.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flowgpu/dtype.hpp"

namespace flowgpu::io {

/// As a delimiter, a space stands for any run of spaces and tabs.
inline constexpr char aligned = ' ';

enum class DecimalMark : std::uint8_t { point, comma, either };

std::string_view trimmed(std::string_view text);

/// Whether a line is a comment. A spreadsheet's error value, such as #N/A, is a cell.
bool is_comment(std::string_view line);
/// Whether it holds only white space and delimiters.
bool is_blank(std::string_view line);

/// Whether a cell is empty, or is one of the usual marks of a missing value, such as NA.
bool is_missing(std::string_view cell);

/// The cells of a line, without their quotes, the space around them, and any comment after them.
std::vector<std::string> split_cells(std::string_view line, char delimiter);

/// Besides C's forms, takes a leading plus, a typographic minus, and Fortran's exponents.
template <Real T>
std::optional<T> parse_number(std::string_view cell, DecimalMark mark);

}  // namespace flowgpu::io
