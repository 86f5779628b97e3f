#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <cstring>
#include <new>

#include "tests/emulator/emulator.hpp"

namespace emulator {
namespace {

constexpr std::align_val_t alignment{256};
constexpr std::byte filler{0xFF};  // NaN in both precisions

}  // namespace

GuardedMemory::GuardedMemory(std::size_t bytes)
    : bytes_(bytes),
      memory_(static_cast<std::byte*>(operator new(bytes + 2 * guard_bytes, alignment))) {
    std::fill_n(memory_, bytes + 2 * guard_bytes, filler);
    poison(true);
}

GuardedMemory::~GuardedMemory() {
    poison(false);
    operator delete(memory_, alignment);
}

void GuardedMemory::poison(bool on) const {
    for ([[maybe_unused]] std::byte* zone : {memory_, data() + bytes_}) {
        if (on) ASAN_POISON_MEMORY_REGION(zone, guard_bytes);
        if (!on) ASAN_UNPOISON_MEMORY_REGION(zone, guard_bytes);
    }
}

bool GuardedMemory::check_guards() {
    static const std::vector<std::byte> untouched(guard_bytes, filler);
    poison(false);
    bool intact = true;
    for (std::byte* zone : {memory_, data() + bytes_}) {
        if (std::memcmp(zone, untouched.data(), guard_bytes) == 0) continue;
        std::fill_n(zone, guard_bytes, filler);
        intact = false;
    }
    poison(true);
    return intact;
}

}  // namespace emulator
