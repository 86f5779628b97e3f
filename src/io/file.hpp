#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "flowgpu/error.hpp"

namespace flowgpu::io {

using FileHandle = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

/// Runs `body`, and puts the path in front of what it has to say about the file's contents.
template <class Body>
auto naming_file(const std::filesystem::path& path, Body body) {
    try {
        return body();
    } catch (const DefinitionError& error) {
        throw DefinitionError(path.string() + ": " + error.what());
    }
}

/// A file that is being read. Everything throws FileError, with the path in front.
class InputFile {
public:
    explicit InputFile(std::filesystem::path path);

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }
    /// In bytes, or -1 for a pipe.
    [[nodiscard]] std::int64_t size() const { return size_; }

    /// Returns how many bytes were read, which is fewer only at the end.
    std::size_t read_some(void* into, std::size_t bytes);
    /// `what` names the part of the file, should it be cut short.
    void read(void* into, std::size_t bytes, std::string_view what);
    /// The rest of the file, but at most `most` bytes.
    std::string read_text(std::size_t most);
    void seek(std::int64_t position);

    [[noreturn]] void fail(const std::string& cause) const;

private:
    std::filesystem::path path_;
    FileHandle file_;
    std::int64_t size_ = -1;
};

/// A file that appears at its path whole, on `commit`, or not at all. Devices and pipes, which
/// cannot be replaced, are written directly, and so is standard output for an empty path.
class OutputFile {
public:
    /// Throws FileError at once if the path cannot be written.
    explicit OutputFile(std::filesystem::path path);
    ~OutputFile();
    OutputFile(const OutputFile&) = delete;
    OutputFile& operator=(const OutputFile&) = delete;

    void write(std::string_view bytes);
    /// Overwrites the start of the file.
    void rewrite_start(std::string_view bytes);
    /// Gets everything onto the disk. After this, only the rename is left to fail.
    void flush();
    void commit();

private:
    [[noreturn]] void fail() const;

    std::filesystem::path path_;
    std::filesystem::path target_;     ///< behind any links
    std::filesystem::path temporary_;  ///< empty when writing directly, and once committed
    FileHandle file_;
};

}  // namespace flowgpu::io
