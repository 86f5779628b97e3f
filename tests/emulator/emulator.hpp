#pragma once

// What tests can ask of the emulator. docs/testing.md says what it can and cannot see.

#include <cuda_runtime.h>

#include <atomic>
#include <span>
#include <vector>

namespace emulator {

/// The order in which warps, and the threads in them, get to run between barriers.
enum class Order : std::uint8_t { forward, reversed, shuffled };

struct Controls {
    Order order = Order::shuffled;
    int shared_memory_limit = 227 * 1024;
    bool has_compiler = true;
    float half_product_error = 0;  ///< a relative one, in one lane of each product of halves
    std::size_t memory_limit = std::size_t{4} << 30U;
    int launches_to_refuse = 0;
    /// Called whenever all threads of a warp have come to a stop.
    std::function<void(std::span<const std::byte> shared_memory)> after_warp;
};

struct Counters {
    std::int64_t launches = 0;  ///< kernels queued by the host, not by a graph
    std::int64_t graph_launches = 0;
    std::int64_t synchronisations = 0;
    std::int64_t allocations = 0;
    std::size_t bytes_in_use = 0;
    std::size_t peak_bytes = 0;
};

Controls& controls();
Counters& counters();
/// How many generated kernels have been built, and launched, by any thread.
inline std::atomic<int> compilations = 0, specialised_launches = 0;

/// Memory full of NaN, between two guard zones. Under AddressSanitizer the zones are poisoned too.
class GuardedMemory {
public:
    explicit GuardedMemory(std::size_t bytes);
    ~GuardedMemory();
    GuardedMemory(const GuardedMemory&) = delete;
    GuardedMemory& operator=(const GuardedMemory&) = delete;

    [[nodiscard]] std::byte* data() const { return memory_ + guard_bytes; }
    [[nodiscard]] std::size_t size() const { return bytes_; }
    /// Whether nothing has written to the zones. It repairs them.
    bool check_guards();

private:
    static constexpr std::size_t guard_bytes = 256;

    void poison(bool on) const;

    std::size_t bytes_;
    std::byte* memory_;
};

/// Runs the blocks of a grid one after another, with a fiber for each thread.
cudaError_t run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread);

}  // namespace emulator
