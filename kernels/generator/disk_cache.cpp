#include "kernels/generator/disk_cache.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <tuple>
#include <vector>

namespace flowgpu::kernels::generator {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view prefix = "flowgpu-kernel-";
constexpr std::size_t digest_size = 16;

std::string digest(std::string_view bytes) {
    char digits[digest_size + 1];
    std::snprintf(digits, sizeof digits, "%016zx", std::hash<std::string_view>{}(bytes));
    return digits;
}

}  // namespace

DiskCache DiskCache::of_environment() {
    if (const char* folder = std::getenv("FLOWGPU_CACHE")) return DiskCache(folder);
    for (const auto& [variable, below] :
         {std::pair{"XDG_CACHE_HOME", "flowgpu"}, {"HOME", ".cache/flowgpu"}}) {
        const char* const folder = std::getenv(variable);
        if (folder != nullptr && folder[0] == '/') return DiskCache(fs::path(folder) / below);
    }
    return DiskCache({});
}

fs::path DiskCache::path_of(const std::string& key) const {
    return folder_ / (std::string(prefix) + digest(key));
}

// A file is the key, a zero byte, the digest of the image, and the image.
std::optional<std::string> DiskCache::find(const std::string& key) const {
    if (folder_.empty()) return std::nullopt;
    const fs::path path = path_of(key);
    const std::size_t start = key.size() + 1 + digest_size;
    std::error_code failure;
    const std::uintmax_t size = fs::file_size(path, failure);
    if (failure || size <= start || size > most_bytes_) return std::nullopt;
    std::string bytes(size, '\0');
    std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
    std::string image = bytes.substr(start);
    if (!bytes.starts_with(key + '\0' + digest(image))) return std::nullopt;
    fs::last_write_time(path, fs::file_time_type::clock::now(), failure);
    return image;
}

void DiskCache::keep(const std::string& key, const std::string& image) const {
    if (folder_.empty()) return;
    std::error_code failure;
    fs::create_directories(folder_, failure);
    // The file appears whole or not at all, so no lock is needed, which not every cluster's disks
    // have.
    std::string temporary = path_of(key).string() + ".XXXXXX";
    const int file = mkstemp(temporary.data());
    if (file < 0) return;
    const std::string bytes = key + '\0' + digest(image) + image;
    const bool written = write(file, bytes.data(), bytes.size()) == std::ssize(bytes);
    if (close(file) == 0 && written) fs::rename(temporary, path_of(key), failure);
    fs::remove(temporary, failure);
    trim();
}

void DiskCache::trim() const {
    std::vector<std::tuple<fs::file_time_type, std::uintmax_t, fs::path>> files;
    std::error_code failure;
    for (fs::directory_iterator entry(folder_, failure), end; !failure && entry != end;
         entry.increment(failure)) {
        std::error_code gone;
        const std::uintmax_t size = entry->file_size(gone);
        if (!gone && entry->path().filename().string().starts_with(prefix))
            files.emplace_back(entry->last_write_time(gone), size, entry->path());
    }
    std::ranges::sort(files, std::greater{});
    std::uintmax_t total = 0;
    for (const auto& [time, size, path] : files) {
        total += size;
        if (total > most_bytes_) fs::remove(path, failure);
    }
}

}  // namespace flowgpu::kernels::generator
