#include "src/io/file.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "kernels/message.hpp"

namespace flowgpu::io {

namespace fs = std::filesystem;

namespace {

std::string last_error() { return std::generic_category().message(errno); }

}  // namespace

InputFile::InputFile(fs::path path)
    : path_(std::move(path)), file_(std::fopen(path_.c_str(), "rbe"), std::fclose) {
    struct stat status{};
    if (file_ == nullptr || fstat(fileno(file_.get()), &status) != 0)
        fail("cannot open: " + last_error());
    if (S_ISDIR(status.st_mode)) fail("is a directory");
    if (S_ISREG(status.st_mode)) size_ = status.st_size;
}

std::size_t InputFile::read_some(void* into, std::size_t bytes) {
    const std::size_t count = bytes == 0 ? 0 : std::fread(into, 1, bytes, file_.get());
    if (std::ferror(file_.get()) != 0) fail("cannot read: " + last_error());
    return count;
}

void InputFile::read(void* into, std::size_t bytes, std::string_view what) {
    if (read_some(into, bytes) != bytes)
        fail(message("the file is truncated: it ends inside ", what));
}

std::string InputFile::read_text(std::size_t most) {
    std::string text(size_ < 0 ? most : std::min<std::size_t>(most, size_), '\0');
    text.resize(read_some(text.data(), text.size()));
    return text;
}

void InputFile::seek(std::int64_t position) {
    if (fseeko(file_.get(), position, SEEK_SET) != 0) fail("cannot seek: " + last_error());
}

void InputFile::fail(const std::string& cause) const {
    throw FileError(path_.string() + ": " + cause);
}

OutputFile::OutputFile(fs::path path) : path_(std::move(path)), file_(stdout, std::fflush) {
    if (path_.empty()) return;
    struct stat status{};
    const bool exists = stat(path_.c_str(), &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) {
        file_ = {std::fopen(path_.c_str(), "wbe"), std::fclose};
    } else if (!exists || access(path_.c_str(), W_OK) == 0) {
        std::error_code error;
        target_ = fs::weakly_canonical(path_, error);
        if (error) target_ = path_;
        temporary_ = target_.parent_path() /
                     message(".flowgpu-", getpid(), '-', std::random_device{}(), ".tmp");
        file_ = {std::fopen(temporary_.c_str(), "wbxe"), std::fclose};
        if (file_ != nullptr && exists)
            static_cast<void>(fchmod(fileno(file_.get()), status.st_mode & 0777U));
    } else {
        fail();
    }
    if (file_ == nullptr) fail();
}

OutputFile::~OutputFile() {
    if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::write(std::string_view bytes) {
    if (!bytes.empty() && std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size())
        fail();
}

void OutputFile::rewrite_start(std::string_view bytes) {
    if (fseeko(file_.get(), 0, SEEK_SET) != 0) fail();
    write(bytes);
    if (fseeko(file_.get(), 0, SEEK_END) != 0) fail();
}

void OutputFile::flush() {
    if (std::fflush(file_.get()) != 0) fail();
    if (!temporary_.empty() && fsync(fileno(file_.get())) != 0) fail();
}

void OutputFile::commit() {
    flush();
    if (!temporary_.empty() && std::rename(temporary_.c_str(), target_.c_str()) != 0) fail();
    temporary_.clear();
}

void OutputFile::fail() const {
    const std::string cause = last_error();
    throw FileError(
        message(path_.empty() ? "standard output" : path_.string(), ": cannot write: ", cause));
}

}  // namespace flowgpu::io
