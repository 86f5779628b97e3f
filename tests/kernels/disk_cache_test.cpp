#include "kernels/generator/disk_cache.hpp"

#include <sys/resource.h>

#include <thread>

#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

namespace fs = std::filesystem;
using kernels::generator::DiskCache;

const std::string image("machine\0code", 12);

TEST(DiskCache, FindsOnlyWhatWasKeptUnderTheSameKey) {
    const Scratch scratch;
    const DiskCache cache(scratch / "new/folder");
    EXPECT_FALSE(cache.find("key"));
    cache.keep("key", image);
    EXPECT_EQ(DiskCache(scratch / "new/folder").find("key"), image);
    EXPECT_FALSE(cache.find("other key"));
}

TEST(DiskCache, TakesNoDamagedFile) {
    const Scratch scratch;
    const DiskCache cache(scratch / "");
    cache.keep("key", image);
    const std::string name = fs::directory_iterator(scratch / "")->path().filename();
    const std::string whole = read_file(scratch / name);
    for (std::size_t i = 0; i < whole.size(); ++i) {
        scratch.write(name, whole.substr(0, i));
        EXPECT_FALSE(cache.find("key")) << "cut at " << i;
        std::string changed = whole;
        changed[i] ^= 1;
        scratch.write(name, changed);
        EXPECT_FALSE(cache.find("key")) << "changed at " << i;
    }
    cache.keep("key", image);
    EXPECT_EQ(cache.find("key"), image);
}

TEST(DiskCache, KeepsNothingWhereItCannotWrite) {
    const Scratch scratch;
    for (const fs::path& folder : {scratch.write("file", "") / "below", fs::path()}) {
        DiskCache(folder).keep("key", image);
        EXPECT_FALSE(DiskCache(folder).find("key"));
    }
    EXPECT_EQ(scratch.file_count(), 1);
}

/// A limit on the size of files stands in for a full disk. Its signal must not end the caller.
TEST(DiskCache, LeavesNothingBehindOnAFullDisk) {
    const Scratch scratch;
    rlimit limit{};
    getrlimit(RLIMIT_FSIZE, &limit);
    const rlimit small{10, limit.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
    DiskCache(scratch / "").keep("key", image);
    setrlimit(RLIMIT_FSIZE, &limit);
    EXPECT_EQ(scratch.file_count(), 0);
}

TEST(DiskCache, CanBeFilledByManyAtOnce) {
    const Scratch scratch;
    const std::string large(200000, 'x');
    std::vector<std::jthread> ranks;
    for (int rank = 0; rank < 8; ++rank) {
        ranks.emplace_back([&] {
            const DiskCache cache(scratch / "");
            for (int round = 0; round < 10; ++round) {
                cache.keep("key", large);
                EXPECT_TRUE(cache.find("key") == large);
            }
        });
    }
    ranks.clear();
    EXPECT_EQ(scratch.file_count(), 1);
}

TEST(DiskCache, MakesRoomAmongItsOwnFilesOnly) {
    const Scratch scratch;
    const DiskCache cache(scratch / "", 2500);
    const std::string large(1000, 'x');
    scratch.write("notes", large + large + large);
    cache.keep("used", large);
    cache.keep("unused", large);
    for (const auto& file : fs::directory_iterator(scratch / ""))
        fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours(1));
    EXPECT_TRUE(cache.find("used"));
    cache.keep("new", large);
    EXPECT_TRUE(cache.find("used") && cache.find("new") && fs::exists(scratch / "notes"));
    EXPECT_FALSE(cache.find("unused"));
}

}  // namespace
}  // namespace flowgpu::testing
