#include "flowgpu/arrays.hpp"

#include <strings.h>

#include <charconv>
#include <cmath>
#include <utility>

#include "kernels/message.hpp"
#include "src/core/tensor_access.hpp"
#include "src/io/cells.hpp"
#include "src/io/table.hpp"

namespace flowgpu {
namespace {

bool has_extension(const std::filesystem::path& path, const char* extension) {
    return strcasecmp(path.extension().c_str(), extension) == 0;
}

char delimiter_for(const std::filesystem::path& path) {
    if (has_extension(path, ".npy")) return 0;
    if (has_extension(path, ".tsv")) return '\t';
    return has_extension(path, ".txt") || has_extension(path, ".dat") ? ' ' : ',';
}

/// A name as a cell that stays text. A space in front stops a spreadsheet from running it as a
/// formula, and our reader trims that off again.
std::string header_cell(const std::string& name) {
    const bool formula = name.find_first_of("=+-@") == 0;
    if (!formula && name.find_first_of(",;|\"\t #%!/") == std::string::npos) return name;
    std::string cell = formula ? "\" " : "\"";
    for (const char letter : name) cell.append(letter == '"' ? 2 : 1, letter);
    return cell + '"';
}

/// The shortest digits that read back to the same bits.
template <class T>
std::string as_text(const T* values, std::int64_t count, int width, char delimiter) {
    constexpr std::int64_t longest = 25;
    std::string text(count * longest, '\0');
    char* at = text.data();
    for (std::int64_t i = 0; i < count; ++i) {
        at =
            std::to_chars(at, at + longest, std::isnan(values[i]) ? std::abs(values[i]) : values[i])
                .ptr;
        *at++ = (i + 1) % width == 0 ? '\n' : delimiter;
    }
    text.resize(at - text.data());
    return text;
}

}  // namespace

ArrayReader::ArrayReader(const std::filesystem::path& path, const ReadOptions& options)
    : source_(has_extension(path, ".npy") ? io::open_npy(path, options)
                                          : io::open_text(path, options)),
      dtype_(options.dtype) {}

int ArrayReader::width() const { return source_->width(); }
std::vector<std::string> ArrayReader::names() const { return source_->names(); }
std::vector<int> ArrayReader::positions() const { return source_->positions(); }
double ArrayReader::progress() const { return source_->progress(); }

Tensor ArrayReader::read(std::int64_t most_rows) {
    const Tensor rows = Tensor::empty({most_rows, width()}, dtype_);
    return detail::flat_part(rows, 0, {source_->read(rows), width()});
}

Tensor ArrayReader::read() {
    const std::int64_t piece_rows = std::max(1, (1 << 18) / width());
    std::vector<Tensor> pieces;
    std::int64_t rows = 0;
    do {
        rows += pieces.emplace_back(read(piece_rows)).shape()[0];
    } while (pieces.back().shape()[0] == piece_rows);
    Tensor whole = Tensor::empty({rows, width()}, dtype_);
    std::int64_t offset = 0;
    for (Tensor& piece : pieces) {
        detail::flat_part(whole, offset, piece.shape()).copy_from(piece);
        offset += std::exchange(piece, {}).size();
    }
    return whole;
}

ArrayWriter::ArrayWriter(const std::filesystem::path& path, DType dtype, std::optional<int> width,
                         const std::vector<std::string>& names)
    : file_(std::make_shared<io::OutputFile>(path)),
      dtype_(dtype),
      width_(width),
      delimiter_(delimiter_for(path)) {
    if (delimiter_ == 0) {
        file_->write(io::npy_header(dtype_, 0, width_));
        return;
    }
    for (const std::string& name : names)
        file_->write(header_cell(name) + (&name == &names.back() ? '\n' : delimiter_));
}

void ArrayWriter::write(const Tensor& rows) {
    if (rows.rank() != (width_ ? 2 : 1) || (width_ && rows.shape()[1] != *width_)) {
        throw ShapeError(message("cannot write the shape ", rows.shape(), " to a file of ",
                                 width_.value_or(1), " columns"));
    }
    const Tensor host = rows.to(Device::cpu()).to(dtype_).detach().contiguous();
    rows_ += host.shape()[0];
    if (delimiter_ == 0)
        return file_->write(
            {static_cast<const char*>(host.bytes()), host.size() * size_of(dtype_)});
    file_->write(with_type(dtype_, [&]<class T>() {
        return as_text(host.data<T>(), host.size(), width_.value_or(1), delimiter_);
    }));
}

void ArrayWriter::flush() {
    if (delimiter_ == 0) file_->rewrite_start(io::npy_header(dtype_, rows_, width_));
    file_->flush();
}

void ArrayWriter::commit() {
    flush();
    file_->commit();
}

void write_array(const std::filesystem::path& path, const Tensor& tensor) {
    ArrayWriter writer(
        path, tensor.dtype(),
        tensor.rank() == 2 ? std::optional(static_cast<int>(tensor.shape()[1])) : std::nullopt);
    writer.write(tensor);
    writer.commit();
}

}  // namespace flowgpu
