#pragma once

// Tables of numbers in files: .npy by that extension, and delimited text otherwise.
// docs/files.md describes the forms that are read. Errors are FileError, and name line and column.

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "flowgpu/tensor.hpp"

#pragma GCC visibility push(default)
namespace flowgpu {

namespace io {
class TableSource;
class OutputFile;
}  // namespace io

struct ReadOptions {
    DType dtype = DType::float32;
    /// The columns to read, each a name, a number from 1, or a range of either, such as "1-10" or
    /// "mass:energy".
    std::vector<std::string> columns;
    /// Without `columns`, a file that has a header must have these names, and they are read.
    std::vector<std::string> names;
    /// How many columns must result, or 0 for any. It also settles what a 1-D array means.
    int width = 0;
    /// Whether text has a header. Only a first row of 0, 1, 2, ... leaves that in doubt.
    std::optional<bool> header;
    /// Columns to leave out where all would be read, in the form of `columns`.
    std::vector<std::string> excluded;
    /// Reads an empty cell, or one such as NA, as NaN. Otherwise it is an error.
    bool allow_missing = false;
};

/// Reads a table a piece at a time.
class ArrayReader {
public:
    explicit ArrayReader(const std::filesystem::path& path, const ReadOptions& options = {});

    [[nodiscard]] int width() const;
    /// The names of the columns that are read. Empty without a header.
    [[nodiscard]] std::vector<std::string> names() const;
    /// Their positions in the file, from 0.
    [[nodiscard]] std::vector<int> positions() const;
    /// How much of the file has been read, from 0 to 1.
    [[nodiscard]] double progress() const;

    /// The next rows, of shape (rows, width) on the CPU. Fewer than `most_rows` only at the end.
    Tensor read(std::int64_t most_rows);
    /// All the rows that are left.
    Tensor read();

private:
    std::shared_ptr<io::TableSource> source_;
    DType dtype_;
};

/// Writes a table a piece at a time. The file appears, whole, on `commit`, and otherwise the path
/// is left as it was. Text reads back to the same bits. An empty path is standard output.
class ArrayWriter {
public:
    /// Rows have `width` numbers; without a width the file is a vector. `names` head a text file.
    ArrayWriter(const std::filesystem::path& path, DType dtype, std::optional<int> width,
                const std::vector<std::string>& names = {});

    /// From any device.
    void write(const Tensor& rows);
    /// Gets everything onto the disk. Call it on each of several outputs before committing any.
    void flush();
    void commit();

private:
    std::shared_ptr<io::OutputFile> file_;
    DType dtype_;
    std::optional<int> width_;
    char delimiter_;  ///< 0 for .npy
    std::int64_t rows_ = 0;
};

inline Tensor read_array(const std::filesystem::path& path, const ReadOptions& options = {}) {
    return ArrayReader(path, options).read();
}

/// Writes a tensor of one or two axes.
void write_array(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace flowgpu
#pragma GCC visibility pop
