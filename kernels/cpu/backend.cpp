#include "kernels/backend.hpp"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "flowgpu/error.hpp"
#include "kernels/cpu/target.hpp"
#include "kernels/message.hpp"
#include "kernels/resident.hpp"

namespace flowgpu::kernels {
namespace {

constexpr std::size_t cache_line = 64;

int thread_count(const Device& device) {
    if (omp_in_parallel() != 0) return 1;
    return device.threads() > 0 ? device.threads() : omp_get_max_threads();
}

std::shared_ptr<void> allocate_aligned(std::size_t bytes) {
    void* memory = std::aligned_alloc(cache_line, round_up(bytes + 1, cache_line));
    if (memory == nullptr) throw MemoryError(message("cpu: cannot allocate ", bytes, " bytes"));
    return {memory, std::free};
}

/// The calling thread's workspace. It only grows, so a warm call does not allocate.
std::byte* workspace(std::size_t bytes) {
    thread_local std::shared_ptr<void> memory;
    thread_local std::size_t capacity = 0;
    if (bytes > capacity) {
        memory = allocate_aligned(bytes);
        std::memset(memory.get(), 0, bytes);
        capacity = bytes;
    }
    return static_cast<std::byte*>(memory.get());
}

class CpuExecutable final : public Executable {
public:
    CpuExecutable(Program program, DType dtype)
        : resident_(std::move(program), dtype, false, [](const void* data, std::size_t bytes) {
              // What a program holds already is in the right memory.
              return data == nullptr ? allocate_aligned(bytes)
                                     : std::shared_ptr<void>(const_cast<void*>(data), [](void*) {});
          }) {}

    void pack(const Weights& weights, const Device& device) override {
        resident_.pack(weights, [&](const Pack& job) {
            cpu_target().perform(resident_.dtype(), job, thread_count(device));
        });
    }

    void run(const Launch& launch, const Device& device) const override {
        if (launch.rows == 0) return;
        const Program& program = resident_.program();
        const DType dtype = resident_.dtype();
        const int tile_rows = tile_height(launch.rows / thread_count(device));
        const std::int64_t tiles = ceil_div<std::int64_t>(launch.rows, tile_rows);
        const int parts =
            tile_rows == 1 && !program.solver
                ? 1
                : static_cast<int>(std::min<std::int64_t>(thread_count(device), tiles));

        const std::size_t scratch_bytes = tile_bytes(tile_rows);
        const std::size_t gradient_bytes = resident_.gradient_bytes();
        const std::size_t bytes = parts * (gradient_bytes + scratch_bytes);
        std::byte* const gradients =
            launch.workspace != nullptr ? callers_workspace(launch, bytes) : workspace(bytes);
        std::byte* const scratch = gradients + parts * gradient_bytes;
        const auto run_tiles = [&](int part, std::int64_t begin, std::int64_t end) {
            cpu_target().run(dtype, resident_.view(), launch,
                             {begin * tile_rows, std::min(end * tile_rows, launch.rows), tile_rows,
                              scratch + part * scratch_bytes, gradients + part * gradient_bytes,
                              program.solver ? &*program.solver : nullptr, program.forward});
        };

        if (gradient_bytes == 0) {  // threads take work as they come free
            // A solver idles lanes at the end of each chunk, so its chunks are long.
            const std::int64_t chunk =
                program.solver || parts == 1
                    ? ceil_div<std::int64_t>(tiles, parts)
                    : std::clamp<std::int64_t>(tiles / (std::int64_t{8} * parts), 1, 16);
            std::atomic<std::int64_t> next = 0;
            parallel_for(parts, [&](int part) {
                for (auto begin = next.fetch_add(chunk); begin < tiles;
                     begin = next.fetch_add(chunk)) {
                    run_tiles(part, begin, begin + chunk);
                }
            });
            return;
        }
        parallel_for(parts, [&](int part) {  // fixed shares, so that the sums repeat to the bit
            std::memset(gradients + part * gradient_bytes, 0, gradient_bytes);
            run_tiles(part, tiles * part / parts, tiles * (part + 1) / parts);
        });
        resident_.unpack(gradients, parts, launch.gradients,
                         [&](const Unpack& job) { cpu_target().perform(dtype, job, parts); });
    }

    [[nodiscard]] std::size_t workspace_bytes(const Device& device) const override {
        return thread_count(device) *
                   tile_bytes(tile_height(std::numeric_limits<std::int64_t>::max())) +
               workspace_alignment;
    }

private:
    /// Each tile goes over all weights and their gradients, so twice the rows pay where those
    /// outgrow the caches, and in any backward pass whose tile still fits in the second one. With
    /// yet more, the input of one wide product would not fit there.
    [[nodiscard]] int tile_height(std::int64_t rows_a_thread) const {
        constexpr std::size_t cache = 1 << 20;
        const Program& program = resident_.program();
        const int least = program.tiling.variant;
        const int tall = 2 * least;
        if (program.solver || least == 1 || tall > rows_a_thread) return least;
        const bool streams =
            resident_.gradient_bytes() > 2 * cache ||
            program.packings[0].weights.size() * size_of(resident_.dtype()) > 24 * cache;
        const std::size_t room = streams ? 64 * cache : program.has_gradients() ? cache : 0;
        return tile_bytes(tall) <= room ? tall : least;
    }

    /// Vectors read past the last slot: by four registers, or in a transpose by a vector of slots.
    [[nodiscard]] std::size_t tile_bytes(int rows) const {
        const Program& program = resident_.program();
        return round_up((program.slots * size_of(resident_.dtype()) + 4 * cache_line) * rows,
                        cache_line);
    }

    Resident resident_;
};

class CpuBackend final : public Backend {
public:
    void require(int /*index*/) const override {}
    [[nodiscard]] int device_count() const override { return 1; }

    [[nodiscard]] std::string description(const Device& device) const override {
        const int threads = thread_count(device);
        return message(cpu_target().name, ", ", threads, threads == 1 ? " thread" : " threads");
    }

    [[nodiscard]] std::shared_ptr<CUstream_st> make_stream(
        const Device& /*device*/) const override {
        return {};
    }
    void synchronize(const Device& /*device*/) const override {}

    [[nodiscard]] std::shared_ptr<void> allocate(std::size_t bytes,
                                                 const Device& /*device*/) const override {
        return allocate_aligned(bytes);
    }

    [[nodiscard]] bool owns(const void* /*pointer*/) const override { return true; }

    void copy(void* to, const void* from, std::size_t bytes,
              const Device& /*device*/) const override {
        std::memmove(to, from, bytes);
    }

    void perform(const Job& job, DType dtype, const Device& device) const override {
        cpu_target().perform(dtype, job, thread_count(device));
    }

    [[nodiscard]] std::function<void()> record(const std::function<void()>& work,
                                               const Device& /*device*/) const override {
        return work;
    }

    [[nodiscard]] double time(const std::function<void()>& work,
                              const Device& /*device*/) const override {
        const auto start = std::chrono::steady_clock::now();
        work();
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }

    [[nodiscard]] int few_rows(bool trains, const Device& /*device*/) const override {
        return trains ? 0 : 3;
    }

    /// `variant` is the least number of rows in a full tile.
    [[nodiscard]] std::vector<Tiling> tilings(const Usage& usage,
                                              const Device& /*device*/) const override {
        const CpuTarget& target = cpu_target();
        const int lanes = target.vector_bytes / static_cast<int>(size_of(usage.dtype));
        Tiling tiling{.name = "fused SIMD, rows across lanes",
                      .variant = (usage.mixed ? 8 : 4) * lanes,
                      .max_slots = std::numeric_limits<std::int32_t>::max(),
                      .layout = Tiling::Layout::plain,
                      .panel_width = target.block_outputs,
                      .panel_granule = 1,
                      .panel_minimum = 3,
                      .workers = 1,
                      .group_slots = usage.gradients ? 1024 : 48,
                      .group_features = 1,
                      .transpose_granule = lanes,
                      .features_across_lanes = false,
                      .recompute = false};
        if (usage.few_rows && !usage.mixed) {
            tiling.name = "fused SIMD, units across lanes";
            tiling.variant = 1;
            tiling.panel_width = target.row_vectors * lanes;
            tiling.panel_granule = lanes;
            tiling.panel_minimum = 4 * lanes;
            if (!usage.gradients) {  // with them, the groups set the order of sums, and must stay
                tiling.group_slots = 0;
                tiling.group_features = lanes;
            }
            tiling.features_across_lanes = true;
        }
        return {tiling};
    }

    [[nodiscard]] std::unique_ptr<Executable> load(Program program, const Usage& usage,
                                                   const Device& /*device*/) const override {
        return std::make_unique<CpuExecutable>(std::move(program), usage.dtype);
    }
};

}  // namespace

const Backend& cpu_backend() {
    static const CpuBackend backend;
    return backend;
}

}  // namespace flowgpu::kernels
