#pragma once

#include "flowgpu/arrays.hpp"
#include "src/io/columns.hpp"
#include "src/io/file.hpp"

namespace flowgpu::io {

/// An open table, of either format.
class TableSource {
public:
    explicit TableSource(const std::filesystem::path& path) : file_(path) {}
    virtual ~TableSource() = default;

    [[nodiscard]] int width() const { return static_cast<int>(chosen_.size()); }
    [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
    [[nodiscard]] const std::vector<int>& positions() const { return chosen_; }

    /// Fills the first rows of a contiguous tensor, and returns how many.
    virtual std::int64_t read(const Tensor& rows) = 0;
    [[nodiscard]] virtual double progress() const = 0;

protected:
    /// Settles which of the file's columns are read.
    void choose(const Columns& columns, const ReadOptions& options);

    InputFile file_;
    std::vector<int> chosen_;

private:
    std::vector<std::string> names_;
};

std::unique_ptr<TableSource> open_npy(const std::filesystem::path& path,
                                      const ReadOptions& options);
std::unique_ptr<TableSource> open_text(const std::filesystem::path& path,
                                       const ReadOptions& options);

/// Always of the same length, so that it can be written again once the rows are counted.
std::string npy_header(DType dtype, std::int64_t rows, std::optional<int> width);

}  // namespace flowgpu::io
