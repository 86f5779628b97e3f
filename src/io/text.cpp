#include <algorithm>
#include <charconv>
#include <cstring>

#include "kernels/message.hpp"
#include "src/io/dialect.hpp"
#include "src/io/limits.hpp"

namespace flowgpu::io {
namespace {

/// The lines of a file, whichever way they end.
class Lines {
public:
    explicit Lines(InputFile& file) : file_(&file) {
        refill();
        if (rest_.starts_with("\xEF\xBB\xBF")) rest_.remove_prefix(3);
        if (rest_.starts_with("\xFF\xFE") || rest_.starts_with("\xFE\xFF"))
            file.fail("the text is UTF-16; save it as UTF-8 or as CSV");
        if (rest_.starts_with("\x93NUMPY"))
            file.fail("this is a NumPy array; give it the extension .npy");
        if (rest_.find('\0') != std::string_view::npos)
            file.fail("this is neither plain text nor .npy; unpack it, or save it as one of them");
        if (std::ranges::count(rest_, '\n') == 0 && std::ranges::count(rest_, '\r') > 0)
            ending_ = '\r';
    }

    /// The first lines, without consuming them. They are valid until `next`.
    [[nodiscard]] std::vector<std::string_view> peek() {
        constexpr std::size_t most_rows = 200;
        while (!at_end_ && std::ranges::count(rest_, ending_) < 4) refill();
        std::vector<std::string_view> lines;
        std::string_view rest = rest_;
        for (std::size_t rows = 0; rows < most_rows;) {
            const std::optional<std::string_view> line = take(rest);
            if (!line) break;
            lines.push_back(*line);
            rows += is_blank(*line) || is_comment(*line) ? 0 : 1;
        }
        return lines;
    }

    std::optional<std::string_view> next() {
        for (++number_;; refill()) {
            if (const auto line = take(rest_); line || at_end_) return line;
        }
    }

    [[nodiscard]] std::int64_t number() const { return number_; }
    [[nodiscard]] std::int64_t bytes_consumed() const { return bytes_read_ - std::ssize(rest_); }

private:
    std::optional<std::string_view> take(std::string_view& rest) const {
        const std::size_t end = rest.find(ending_);
        if (end == std::string_view::npos && (!at_end_ || rest.empty())) return std::nullopt;
        std::string_view line = rest.substr(0, end);
        rest.remove_prefix(std::min(line.size() + 1, rest.size()));
        while (line.ends_with('\r')) line.remove_suffix(1);
        return line;
    }

    void refill() {
        constexpr std::int64_t most = 1 << 20;
        const std::size_t piece = file_->size() > 0 ? std::min(file_->size() + 1, most) : most;
        const std::size_t kept = rest_.size();
        if (kept - (rest_.rfind(ending_) + 1) > limits::line_bytes)
            file_->fail(message("a line is longer than ", limits::line_bytes, " bytes"));
        if (kept > 0) std::memmove(buffer_.data(), rest_.data(), kept);
        buffer_.resize(std::max(buffer_.size(), kept + piece));
        const std::size_t added = file_->read_some(&buffer_[kept], piece);
        at_end_ = added < piece;
        bytes_read_ += static_cast<std::int64_t>(added);
        rest_ = {buffer_.data(), kept + added};
    }

    InputFile* file_;
    std::string buffer_;
    std::string_view rest_;
    char ending_ = '\n';
    bool at_end_ = false;
    std::int64_t number_ = 0;
    std::int64_t bytes_read_ = 0;
};

class TextSource final : public TableSource {
public:
    TextSource(const std::filesystem::path& path, const ReadOptions& options)
        : TableSource(path),
          lines_(file_),
          dialect_(find_dialect(lines_.peek(), options, file_)),
          wanted_(dialect_.columns.count),
          allow_missing_(options.allow_missing) {
        choose(dialect_.columns, options);
        for (const int column : chosen_) wanted_[column] = 1;
        for (std::size_t i = 0; i < dialect_.preamble_lines; ++i) lines_.next();
    }

    std::int64_t read(const Tensor& rows) override {
        return with_type(rows.dtype(), [&]<class T>() {
            std::vector<T> values(wanted_.size());
            T* out = rows.mutable_data<T>();
            std::int64_t count = 0;
            while (count < rows.shape()[0]) {
                const std::optional<std::string_view> line = lines_.next();
                if (!line) break;
                if (!parse_quickly(*line, values.data())) {
                    if (is_blank(*line) || is_comment(*line)) continue;
                    parse_any(*line, values.data());
                }
                for (const int column : chosen_) *out++ = values[column];
                ++count;
            }
            return count;
        });
    }

    [[nodiscard]] double progress() const override {
        return file_.size() <= 0 ? 0
                                 : static_cast<double>(lines_.bytes_consumed()) /
                                       static_cast<double>(file_.size());
    }

private:
    /// The usual line, or one that a change of letters makes so. Gives up on anything else.
    template <class T>
    bool parse_quickly(std::string_view line, T* values) {
        if (wanted_[0] == 0 && is_comment(line)) return false;
        const bool commas = dialect_.mark == DecimalMark::comma;
        if (!commas && parse_plain(line, values)) return true;
        rewritten_.resize(line.size());
        std::ranges::transform(line, rewritten_.begin(), [commas](char letter) {
            if (commas && (letter == ',' || letter == '.')) return letter == ',' ? '.' : '?';
            return letter == 'D' ? 'e' : letter;
        });
        return parse_plain(rewritten_, values);
    }

    template <class T>
    bool parse_plain(std::string_view line, T* values) const {
        const char delimiter = dialect_.delimiter;
        const char* at = line.data();
        const char* const end = at + line.size();
        const auto skip_space = [&] {
            while (at != end && (*at == ' ' || (*at == '\t' && delimiter == aligned))) ++at;
        };
        const auto skip = [&](char letter) {
            const bool there = at != end && *at == letter;
            at += there ? 1 : 0;
            return there;
        };
        for (std::size_t column = 0; column < wanted_.size(); ++column) {
            if (column > 0 && !skip(delimiter)) return false;
            skip_space();
            if (wanted_[column] != 0) {
                const bool quoted = skip('"');
                if (skip('+') && skip('-')) return false;
                const auto [stop, error] = std::from_chars(at, end, values[column]);
                at = stop;
                if (error != std::errc{} || (quoted && !skip('"'))) return false;
            } else {
                if (at == end || *at == '"') return false;
                while (at != end && *at != delimiter && *at != '\t' && *at != '#') ++at;
            }
        }
        skip_space();
        return at == end;
    }

    template <class T>
    void parse_any(std::string_view line, T* values) const {
        std::vector<std::string> cells = split_cells(line, dialect_.delimiter);
        while (cells.size() > wanted_.size() && cells.back().empty()) cells.pop_back();
        if (cells.size() != wanted_.size()) {
            file_.fail(message("line ", lines_.number(), ", column ",
                               std::min(cells.size(), wanted_.size()) + 1, ": the line has ",
                               cells.size(), cells.size() == 1 ? " cell" : " cells",
                               ", and the others have ", wanted_.size()));
        }
        for (const int column : chosen_) {
            const std::optional<T> value = parse_number<T>(cells[column], dialect_.mark);
            if (!value && !(allow_missing_ && is_missing(cells[column])))
                reject(cells[column], column);
            values[column] = value.value_or(std::numeric_limits<T>::quiet_NaN());
        }
    }

    [[noreturn]] void reject(const std::string& cell, int column) const {
        const Columns& columns = dialect_.columns;
        const std::string name = columns.names.empty() || columns.names_are_a_guess
                                     ? ""
                                     : " (" + columns.names[column] + ")";
        std::string cause = cell.empty() ? "the cell is empty"
                                         : message('"', cell.substr(0, 40), "\" is not a number");
        if (parse_number<double>(cell, DecimalMark::either)) {
            cause += message(" in a file of decimal ",
                             dialect_.mark == DecimalMark::comma ? "commas" : "points",
                             "; remove any thousands separators");
        }
        file_.fail(message("line ", lines_.number(), ", column ", column + 1, name, ": ", cause));
    }

    Lines lines_;
    Dialect dialect_;
    std::vector<std::uint8_t> wanted_;  ///< by column of the file
    bool allow_missing_;
    std::string rewritten_;
};

}  // namespace

std::unique_ptr<TableSource> open_text(const std::filesystem::path& path,
                                       const ReadOptions& options) {
    return std::make_unique<TextSource>(path, options);
}

}  // namespace flowgpu::io
