// The format: "\x93NUMPY", two bytes of version, the header's length (2 bytes in version 1, else
// 4), a Python dictionary with the keys descr, fortran_order and shape, and then the numbers.

#include <algorithm>
#include <array>
#include <charconv>

#include "kernels/message.hpp"
#include "src/io/elements.hpp"
#include "src/io/limits.hpp"
#include "src/io/table.hpp"

namespace flowgpu::io {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

class NpySource final : public TableSource {
public:
    NpySource(const std::filesystem::path& path, const ReadOptions& options) : TableSource(path) {
        const std::string header = read_header();
        type_ = parse_type(value_of(header, "descr"));
        const std::string_view order = value_of(header, "fortran_order");
        if (!order.starts_with("True") && !order.starts_with("False"))
            file_.fail("the header's fortran_order is neither True nor False");
        settle_shape(parse_shape(value_of(header, "shape")), options);
        column_major_ = order.starts_with("True") && rows_ > 1 && columns_ > 1;
        choose({.count = static_cast<int>(columns_)}, options);
    }

    std::int64_t read(const Tensor& rows) override {
        const std::int64_t count = std::min(rows.shape()[0], rows_ - done_);
        // A bounded buffer, since a few picked columns may lie in very long rows.
        const std::int64_t piece =
            std::max<std::int64_t>(1, (1 << 20) / (column_major_ ? 1 : columns_));
        with_type(rows.dtype(), [&]<class T>() {
            for (std::int64_t first = 0; first < count; first += piece) {
                read_piece(std::min(piece, count - first),
                           rows.mutable_data<T>() + first * width());
            }
        });
        return count;
    }

    [[nodiscard]] double progress() const override {
        return rows_ == 0 ? 1 : static_cast<double>(done_) / static_cast<double>(rows_);
    }

private:
    template <class T>
    void read_piece(std::int64_t count, T* out) {
        const auto fetch = [&](std::int64_t numbers) {
            buffer_.resize(numbers * type_.bytes);
            file_.read(buffer_.data(), buffer_.size(), "its numbers");
        };
        if (column_major_) {
            for (int i = 0; i < width(); ++i) {
                file_.seek(start_ + (chosen_[i] * rows_ + done_) * type_.bytes);
                fetch(count);
                decode(type_, buffer_.data(), count, out + i, width());
            }
        } else if (fetch(count * columns_);
                   width() == columns_ && std::ranges::is_sorted(chosen_, std::less_equal{})) {
            decode(type_, buffer_.data(), count * columns_, out);
        } else {
            for (std::int64_t i = 0; i < count * width(); ++i) {
                decode(type_,
                       &buffer_[(i / width() * columns_ + chosen_[i % width()]) * type_.bytes], 1,
                       out + i);
            }
        }
        done_ += count;
    }

    std::string read_header() {
        std::array<char, 8> lead{};
        file_.read(lead.data(), lead.size(), "its first 8 bytes");
        if (std::string_view(lead.data(), magic.size()) != magic)
            file_.fail("not a .npy file: it does not start as one");
        const int version = static_cast<unsigned char>(lead[6]);
        if (version < 1 || version > 3)
            file_.fail(message(".npy version ", version, " is unknown; 1 to 3 are read"));
        std::uint32_t length = 0;
        const int length_bytes = version == 1 ? 2 : 4;
        file_.read(&length, length_bytes, "its header");
        if (length > limits::npy_header_bytes)
            file_.fail(message("its header is longer than ", limits::npy_header_bytes, " bytes"));
        std::string header(length, ' ');
        file_.read(header.data(), length, "its header");
        start_ = std::ssize(lead) + length_bytes + length;
        std::erase_if(
            header, [](char letter) { return letter == ' ' || letter == '\n' || letter == '\t'; });
        std::ranges::replace(header, '"', '\'');
        return header;
    }

    /// The header from the value of `key` on.
    [[nodiscard]] std::string_view value_of(std::string_view header, const char* key) const {
        const std::string label = message('\'', key, "':");
        const std::size_t position = header.find(label);
        if (position == std::string_view::npos) file_.fail(message("its header has no ", key));
        return header.substr(position + label.size());
    }

    [[nodiscard]] ElementType parse_type(std::string_view text) const {
        if (!text.starts_with('\''))
            file_.fail("it holds records with named fields; save a plain array of numbers");
        const std::string_view name = text.substr(1, text.find('\'', 1) - 1);
        const std::string_view code = name.substr(name.find_first_of("<>|=") == 0 ? 1 : 0);
        constexpr auto codes = std::to_array<std::string_view>(
            {"f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"});
        if (std::ranges::find(codes, code) == codes.end()) {
            file_.fail(message("its type '", name.substr(0, 20),
                               "' is not a float of up to 64 bits, an integer or a boolean"));
        }
        using Kind = ElementType::Kind;
        const Kind whole = code[0] == 'i' ? Kind::signed_integer : Kind::unsigned_integer;
        return {code[0] == 'f' ? Kind::real : whole, code[1] - '0', name.starts_with('>')};
    }

    [[nodiscard]] std::vector<std::int64_t> parse_shape(std::string_view text) const {
        if (!text.starts_with('(')) file_.fail("its header has a bad shape");
        std::vector<std::int64_t> shape;
        for (text.remove_prefix(1); !text.starts_with(')');) {
            const auto [stop, error] =
                std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
            if (error != std::errc{} || shape.back() < 0) file_.fail("its header has a bad shape");
            text.remove_prefix(stop - text.data());
            if (text.starts_with('L')) text.remove_prefix(1);  // from Python 2
            if (text.starts_with(',')) text.remove_prefix(1);
        }
        return shape;
    }

    void settle_shape(const std::vector<std::int64_t>& shape, const ReadOptions& options) {
        if (shape.size() > 2)
            file_.fail(
                message("the array has ", shape.size(), " axes; reshape it to (rows, columns)"));
        rows_ = shape.empty() ? 1 : shape[0];
        columns_ = shape.size() == 2 ? shape[1] : 1;
        if (shape.size() == 1 && options.width > 1) {
            if (rows_ != options.width) {
                file_.fail(message("the array is 1-D with ", rows_, " numbers, but a row has ",
                                   options.width, "; reshape it to (rows, ", options.width, ")"));
            }
            std::swap(rows_, columns_);
        }
        if (columns_ > limits::line_bytes / 8)
            file_.fail(message("the array has more than ", limits::line_bytes / 8, " columns"));
        const double bytes =
            static_cast<double>(rows_) * static_cast<double>(columns_ * type_.bytes);
        const auto present = static_cast<double>(file_.size() - start_);
        if (file_.size() < 0 || bytes == present) return;
        file_.fail(bytes > present
                       ? message("the file is truncated: it is too short for ", rows_, " rows of ",
                                 columns_, " numbers")
                       : "more bytes follow the array, as if several were saved to one file");
    }

    ElementType type_;
    bool column_major_ = false;
    std::int64_t start_ = 0;
    std::int64_t rows_ = 0;
    std::int64_t columns_ = 0;
    std::int64_t done_ = 0;
    std::vector<std::byte> buffer_;
};

}  // namespace

std::unique_ptr<TableSource> open_npy(const std::filesystem::path& path,
                                      const ReadOptions& options) {
    return std::make_unique<NpySource>(path, options);
}

std::string npy_header(DType dtype, std::int64_t rows, std::optional<int> width) {
    constexpr int length = 128;
    std::string header =
        message(magic, '\1', '\0', static_cast<char>(length - 10), '\0', "{'descr': '<f",
                size_of(dtype), "', 'fortran_order': False, 'shape': (", std::to_string(rows), ',',
                width ? ' ' + std::to_string(*width) : "", "), }");
    header.resize(length - 1, ' ');
    return header + '\n';
}

}  // namespace flowgpu::io
