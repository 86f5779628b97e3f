// Runs the threads of a block as fibers. A warp runs as far as it can before the next one starts,
// which is the schedule most likely to expose a missing barrier.

#include <sanitizer/common_interface_defs.h>

#include <algorithm>
#include <boost/context/detail/fcontext.hpp>
#include <cstring>
#include <emulated_ptx.hpp>
#include <memory>
#include <numeric>
#include <random>
#include <span>
#include <utility>

#include "tests/emulator/emulator.hpp"
#include "tests/emulator/tensor_core.hpp"

dim3 threadIdx, blockIdx, blockDim, gridDim;  // NOLINT(readability-identifier-naming)

// Null unless AddressSanitizer is linked in.
#pragma weak __sanitizer_start_switch_fiber
#pragma weak __sanitizer_finish_switch_fiber

namespace emulator {
namespace {

// Boost's bare switch, because the sanitizer must be told of each one and stacks are reused.
namespace context = boost::context::detail;

enum class Stop : std::uint8_t {
    ready,
    barrier,
    mma_tf32,
    mma_f16,
    mma_f64,
    share,
    sync_warp,
    done
};

constexpr std::size_t stack_bytes = 2 << 20;  // an unoptimised generated kernel has a large frame

struct Fiber {
    std::unique_ptr<std::byte[]> stack{new std::byte[stack_bytes]};
    context::fcontext_t state = nullptr;
    Stop stop = Stop::done;
    /// Those of cp.async that have not arrived, as targets and sources. The last group is still
    /// open.
    std::vector<std::vector<std::pair<void*, const void*>>> copies;
};

class Block {
public:
    static Block& instance() {
        static auto* const block =
            new Block;  // kernels may still run as other statics are destroyed
        return *block;
    }

    cudaError_t run(const std::function<void()>& thread, std::span<std::byte> shared) {
        thread_ = &thread;
        shared_memory = shared;
        if (fibers_.size() < blockDim.x) fibers_.resize(blockDim.x);
        for (unsigned i = 0; i < blockDim.x; ++i) {
            Fiber& fiber = fibers_[i];
            fiber.copies.assign(1, {});
            const std::size_t usable =
                stack_bytes - i % 64 * 576;  // staggered, or they would share cache sets
            // A fiber that finished is waiting for its next kernel. One that was cut off starts
            // anew.
            if (fiber.state == nullptr || fiber.stop != Stop::done)
                fiber.state = context::make_fcontext(&fiber.stack[usable], usable, enter);
        }
        lane_order_ = ordered(32);
        const std::span fibers = std::span(fibers_).first(blockDim.x);
        do {
            for (Fiber& fiber : fibers) fiber.stop = Stop::ready;
            for (const int warp : ordered(static_cast<int>(blockDim.x) / 32)) {
                if (!run_warp(warp)) return cudaErrorLaunchFailure;
            }
            counted_votes = std::exchange(votes, 0);
            // Every thread must reach the barrier, or none.
            if (!agree(fibers)) return cudaErrorLaunchFailure;
        } while (fibers[0].stop == Stop::barrier);
        return cudaSuccess;
    }

    /// Called by a thread, to wait for the others.
    void pause(Stop stop) {
        fibers_[threadIdx.x].stop = stop;
        void* token = leave(scheduler_stack_, scheduler_stack_bytes_);
        arrive(context::jump_fcontext(scheduler_, nullptr), token);
    }

    Fiber& current() { return fibers_[threadIdx.x]; }

    /// Gives a number to the warp, and returns those of all its lanes.
    const std::array<float, 32>& share(float number) {
        given_[threadIdx.x % 32] = number;
        pause(Stop::share);
        return shared_;
    }

    Warp<float> single{};
    Warp<unsigned> halves{};
    Warp<double> twice{};
    std::span<std::byte> shared_memory;
    int votes = 0;
    int counted_votes = 0;  ///< at the latest barrier

private:
    static bool agree(std::span<const Fiber> fibers) {
        return std::ranges::all_of(
            fibers, [&](const Fiber& fiber) { return fiber.stop == fibers[0].stop; });
    }

    static void* leave(const void* stack, std::size_t bytes) {
        void* token = nullptr;
        if (__sanitizer_start_switch_fiber != nullptr)
            __sanitizer_start_switch_fiber(&token, stack, bytes);
        return token;
    }

    void arrive(context::transfer_t from, void* token) {
        scheduler_ = from.fctx;
        if (__sanitizer_finish_switch_fiber != nullptr)
            __sanitizer_finish_switch_fiber(token, &scheduler_stack_, &scheduler_stack_bytes_);
    }

    [[noreturn]] static void enter(context::transfer_t from) {
        Block& block = instance();
        block.arrive(from, nullptr);
        while (true) {
            (*block.thread_)();
            block.pause(Stop::done);
        }
    }

    /// False if the threads of the warp go separate ways.
    bool run_warp(int warp) {
        const std::span fibers =
            std::span(fibers_).subspan(static_cast<std::size_t>(warp) * 32, 32);
        const std::vector<int>& lanes = lane_order_;
        while (true) {
            for (const int lane : lanes) {
                threadIdx.x = 32 * warp + lane;
                void* token = leave(fibers[lane].stack.get(), stack_bytes);
                fibers[lane].state = context::jump_fcontext(fibers[lane].state, nullptr).fctx;
                if (__sanitizer_finish_switch_fiber != nullptr)
                    __sanitizer_finish_switch_fiber(token, nullptr, nullptr);
            }
            if (controls().after_warp) controls().after_warp(shared_memory);
            if (!agree(fibers)) return false;
            if (fibers[0].stop == Stop::barrier || fibers[0].stop == Stop::done) return true;
            if (fibers[0].stop == Stop::mma_tf32) multiply(single);
            if (fibers[0].stop == Stop::mma_f16) multiply(halves);
            if (fibers[0].stop == Stop::mma_f64) multiply(twice);
            if (fibers[0].stop == Stop::share) shared_ = given_;
        }
    }

    std::vector<int> ordered(int count) {
        std::vector<int> indices(count);
        std::iota(indices.begin(), indices.end(), 0);
        if (controls().order == Order::reversed) std::ranges::reverse(indices);
        if (controls().order == Order::shuffled) std::ranges::shuffle(indices, random_);
        return indices;
    }

    std::vector<Fiber> fibers_;
    std::array<float, 32> given_{}, shared_{};
    std::vector<int> lane_order_;
    const std::function<void()>* thread_ = nullptr;
    context::fcontext_t scheduler_ = nullptr;
    const void* scheduler_stack_ = nullptr;
    std::size_t scheduler_stack_bytes_ = 0;
    std::mt19937 random_{1};
};

}  // namespace

cudaError_t run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread) {
    gridDim = config.gridDim;
    blockDim = config.blockDim;
    for (unsigned i = 0; i < gridDim.x; ++i) {
        blockIdx.x = controls().order == Order::forward ? i : gridDim.x - 1 - i;
        GuardedMemory shared(config.dynamicSmemBytes);
        if (const cudaError_t error = Block::instance().run(thread, {shared.data(), shared.size()});
            error != cudaSuccess)
            return error;
        if (!shared.check_guards()) return cudaErrorIllegalAddress;
    }
    return cudaSuccess;
}

}  // namespace emulator

void __syncthreads() { emulator::Block::instance().pause(emulator::Stop::barrier); }  // NOLINT

int __syncthreads_count(int predicate) {  // NOLINT
    emulator::Block& block = emulator::Block::instance();
    block.votes += predicate != 0 ? 1 : 0;
    __syncthreads();
    return block.counted_votes;
}

namespace flowgpu::kernels::ptx {

namespace {

template <class T>
void join_warp(emulator::Warp<T>& warp, emulator::Stop stop, auto& c, const auto& a,
               const auto& b) {
    emulator::Fragments<T>& mine = warp[threadIdx.x % 32];
    std::memcpy(mine.a, a, sizeof mine.a);
    std::memcpy(mine.b, b, sizeof mine.b);
    std::memcpy(mine.c, c, sizeof mine.c);
    emulator::Block::instance().pause(stop);
    std::memcpy(c, mine.c, sizeof mine.c);
}

}  // namespace

void mma_tf32(float (&c)[4], const float (&a)[4], const float (&b)[2]) {
    join_warp(emulator::Block::instance().single, emulator::Stop::mma_tf32, c, a, b);
}

void mma_f64(double (&c)[2][4], const double (&a)[2][4], const double (&b)[2]) {
    join_warp(emulator::Block::instance().twice, emulator::Stop::mma_f64, c, a, b);
}

void mma_f64(double (&c)[2][2], const double (&a)[2][2], const double (&b)[2]) {
    double sums[2][4] = {{c[0][0], c[0][1]}, {c[1][0], c[1][1]}};
    mma_f64(sums, {{a[0][0], a[0][1]}, {a[1][0], a[1][1]}}, b);
    for (int i = 0; i < 4; ++i) c[i / 2][i % 2] = sums[i / 2][i % 2];
}

void mma_f16(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
    join_warp(emulator::Block::instance().halves, emulator::Stop::mma_f16, c, a, b);
    if (lane() == 13) c[0] *= 1 + emulator::controls().half_product_error;
}

unsigned to_halves(float first, float second) { return half_of(first) | half_of(second) << 16U; }
float first_half(unsigned both) { return value_of_half(both); }
float second_half(unsigned both) { return value_of_half(both >> 16U); }

float exchange(float x, int mask) { return emulator::Block::instance().share(x)[lane() ^ mask]; }

bool any(bool condition) {
    return std::ranges::count(emulator::Block::instance().share(condition ? 1 : 0), 1) > 0;
}

void sync_warp() { emulator::Block::instance().pause(emulator::Stop::sync_warp); }

void start_copy(void* to, const void* from) {
    std::memset(to, 0xFF, 16);
    emulator::Block::instance().current().copies.back().emplace_back(to, from);
}

void commit_copies() { emulator::Block::instance().current().copies.emplace_back(); }

void wait_for_copies(int pending) {
    auto& groups = emulator::Block::instance().current().copies;
    for (; std::ssize(groups) > pending + 1; groups.erase(groups.begin())) {
        for (const auto& [to, from] : groups.front()) std::memcpy(to, from, 16);
    }
}

int lane() { return static_cast<int>(threadIdx.x % 32); }

void* shared_memory() { return emulator::Block::instance().shared_memory.data(); }

}  // namespace flowgpu::kernels::ptx
