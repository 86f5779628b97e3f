#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace flowgpu::kernels::generator {

/// Compiled kernels, a file each. Any number of processes may fill one folder at once. No fault of
/// the folder or of a file is an error: the kernel is then not found, or not kept.
class DiskCache {
public:
    /// An empty path keeps nothing.
    explicit DiskCache(std::filesystem::path folder,
                       std::uintmax_t most_bytes = std::uintmax_t{1} << 29U)
        : folder_(std::move(folder)), most_bytes_(most_bytes) {}

    /// FLOWGPU_CACHE if it is set, or else flowgpu in the user's cache folder.
    static DiskCache of_environment();

    /// `key` is all that the kernel depends on. A file holds it whole, so two keys cannot be
    /// confused.
    [[nodiscard]] std::optional<std::string> find(const std::string& key) const;
    /// When the folder outgrows its limit, the files that were used longest ago make room.
    void keep(const std::string& key, const std::string& image) const;

private:
    [[nodiscard]] std::filesystem::path path_of(const std::string& key) const;
    void trim() const;

    std::filesystem::path folder_;
    std::uintmax_t most_bytes_;
};

}  // namespace flowgpu::kernels::generator
