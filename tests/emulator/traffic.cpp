// Counts what the fused kernels ask of shared and global memory. They are compiled with GCC's
// ThreadSanitizer instrumentation, whose calls land here instead of in its library. The accesses
// that the lanes of a warp make from one place, for the n-th time, are taken as one instruction.

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <map>
#include <set>
#include <span>

#include "flowgpu/flowgpu.hpp"
#include "tests/emulator/emulator.hpp"

namespace emulator {
namespace {

struct Access {
    const void* place;  ///< in the code
    const std::byte* address;
    int bytes;
    int lane;
};

using Instruction = std::vector<Access>;

std::vector<Access> accesses;  // of the warp that is running

/// Shared memory serves 128 bytes at a time, with one word from each of 32 banks.
struct Banks {
    double passes = 0;
    double least = 0;

    void add(const Instruction& instruction) {
        std::map<int, std::map<std::uintptr_t, std::set<std::uintptr_t>>> phases;  // words, by bank
        for (const Access& access : instruction) {
            const std::uintptr_t first = reinterpret_cast<std::uintptr_t>(access.address) / 4;
            for (std::uintptr_t word = first; word < first + access.bytes / 4; ++word)
                phases[access.lane * access.bytes / 128][word % 32].insert(word);
        }
        for (const auto& [phase, banks] : phases) {
            std::size_t most = 0;
            for (const auto& [bank, words] : banks) most = std::max(most, words.size());
            passes += static_cast<double>(most);
            least += 1;
        }
    }
};

/// Global memory moves whole sectors of 32 bytes.
struct Sectors {
    double moved = 0;
    double used = 0;
    double used_by_16 = 0;

    void add(const Instruction& instruction) {
        std::set<std::uintptr_t> starts;
        std::set<std::uintptr_t> sectors;
        const int bytes = instruction.front().bytes;
        for (const Access& access : instruction) {
            const auto start = reinterpret_cast<std::uintptr_t>(access.address);
            starts.insert(start);
            sectors.insert({start / 32, (start + bytes - 1) / 32});
        }
        moved += 32.0 * static_cast<double>(sectors.size());
        used += bytes * static_cast<double>(starts.size());
        used_by_16 += bytes == 16 ? bytes * static_cast<double>(starts.size()) : 0;
    }
};

bool holds(std::span<const std::byte> memory, const std::byte* address) {
    return address >= memory.data() && address < memory.data() + memory.size();
}

struct Traffic {
    std::vector<std::span<const std::byte>> arrays;  ///< the call's inputs and outputs
    Banks shared;
    Sectors rows, rest;
    std::size_t shared_bytes = 0;
    unsigned warps = 0;

    void take_warp(std::span<const std::byte> shared_memory) {
        std::map<std::pair<const void*, int>, int> turns;
        std::map<std::pair<const void*, int>, Instruction> instructions;
        for (const Access& access : accesses)
            instructions[{access.place, turns[{access.place, access.lane}]++}].push_back(access);
        accesses.clear();
        if (shared_memory.size() > shared_bytes) warps = blockDim.x / 32;
        shared_bytes = std::max(shared_bytes, shared_memory.size());
        for (const auto& [key, instruction] : instructions) {
            const std::byte* const address = instruction.front().address;
            cudaPointerAttributes attributes{};
            cudaPointerGetAttributes(&attributes, address);
            if (holds(shared_memory, address)) {
                shared.add(instruction);
            } else if (attributes.type == cudaMemoryTypeDevice) {
                const auto is_here = [&](auto array) { return holds(array, address); };
                (std::ranges::any_of(arrays, is_here) ? rows : rest).add(instruction);
            }
        }
    }
};

void report(const std::filesystem::path& definition) {
    using namespace flowgpu;
    constexpr int rows = 96;  // enough for the tilings of a large batch
    const Flow flow =
        Flow::load(definition, FlowOptions{.device = Device::cuda(), .random_weights = true});
    const auto random = [&](const Shape& shape) {
        return rand(shape, 0, flow.dtype(), flow.device());
    };
    const Tensor x = random({rows, flow.features()});
    const Tensor context = random({rows, flow.context()});
    const Tensor numbers = random({rows});
    const Tensor gradient = zeros_like(flow.parameters());
    Adam adam({flow.parameters()}, {});
    const std::map<std::string, std::function<void()>> calls{
        {"log_prob", [&] { flow.log_prob_into(numbers, x, context); }},
        {"sample", [&] { flow.sample_into(x, {}, context, 0); }},
        {"train_step", [&] {
             adam.step({gradient});
             static_cast<void>(flow.add_gradient(gradient, numbers, x, context));
         }}};
    static_cast<void>(flow.prepare());
    for (const auto& [name, call] : calls) {
        Traffic traffic;
        for (const Tensor& array : {x, context, numbers})
            traffic.arrays.emplace_back(static_cast<const std::byte*>(array.bytes()),
                                        4 * array.size());
        flow.device().synchronize();
        accesses.clear();
        counters().launches = 0;
        controls().after_warp = [&](auto shared_memory) { traffic.take_warp(shared_memory); };
        call();
        flow.device().synchronize();
        controls().after_warp = {};
        std::printf("%-15s %-11s %8ld %6u %7zu %8.3f %7.0f %5.0f%% %5.0f%% %9.0f %5.0f%%\n",
                    definition.stem().c_str(), name.c_str(), counters().launches, traffic.warps,
                    traffic.shared_bytes / 1024, traffic.shared.passes / traffic.shared.least,
                    traffic.rows.moved / rows, 100 * traffic.rows.used / traffic.rows.moved,
                    100 * traffic.rows.used_by_16 / traffic.rows.used, traffic.rest.moved / rows,
                    100 * traffic.rest.used / traffic.rest.moved);
        std::fflush(stdout);
    }
}

void note(const void* place, const void* address, std::size_t bytes) {
    if (controls().after_warp) {
        accesses.push_back({place, static_cast<const std::byte*>(address), static_cast<int>(bytes),
                            static_cast<int>(threadIdx.x % 32)});
    }
}

}  // namespace
}  // namespace emulator

// NOLINTBEGIN: these are the sanitizer's names
#define HOOK(name, ...)                                                                \
    extern "C" void __tsan_##name(void* address, [[maybe_unused]] std::size_t bytes) { \
        emulator::note(__builtin_return_address(0), address, __VA_ARGS__);             \
    }
#define HOOKS(suffix, bytes) HOOK(read##suffix, bytes) HOOK(write##suffix, bytes)
HOOKS(1, 1)
HOOKS(2, 2)
HOOKS(4, 4) HOOKS(8, 8) HOOKS(16, 16) HOOKS(_range, bytes) extern "C" void __tsan_init() {}
extern "C" void __tsan_vptr_update(void*, void*) {}
extern "C" long __tsan_atomic64_load(std::atomic<long>* value, int) { return *value; }
extern "C" int __tsan_atomic32_fetch_add(std::atomic<int>* value, int more, int) {
    return value->fetch_add(more);
}
// NOLINTEND

int main(int argc, char** argv) {
    std::puts(
        "                                     A block's      Bank   Global bytes for each row\n"
        "                            Launches  warps      kB   passes   data   used  by 16   "
        "weights   used");
    for (const char* definition : std::span(argv + 1, argc - 1)) emulator::report(definition);
}
