// libFuzzer's entry. FLOWGPU_FUZZ_TARGET names a function of targets.hpp.

#include <cstdint>

#include "tests/fuzz/targets.hpp"

// NOLINTNEXTLINE(readability-identifier-naming,misc-use-internal-linkage)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    flowgpu::fuzz::FLOWGPU_FUZZ_TARGET({reinterpret_cast<const char*>(data), size});
    return 0;
}
