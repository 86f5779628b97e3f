#pragma once

#include <span>

#include "src/io/cells.hpp"
#include "src/io/table.hpp"

namespace flowgpu::io {

/// How a text file is laid out.
struct Dialect {
    char delimiter = ',';
    DecimalMark mark = DecimalMark::either;
    Columns columns;
    std::size_t preamble_lines = 0;  ///< titles, comments and the header
};

/// Works the layout out from the first lines of a file. Fails through `file` where it is ambiguous.
Dialect find_dialect(std::span<const std::string_view> lines, const ReadOptions& options,
                     const InputFile& file);

}  // namespace flowgpu::io
