// The library as a guest in a program that owns its threads, streams and memory.

#include <omp.h>

#include <atomic>
#include <thread>

#include "kernels/backend.hpp"
#include "tests/support/testing.hpp"

// Every allocation of the library's, be it only for a tensor's owner, goes through here.
namespace {
thread_local std::int64_t allocations = 0;
}

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
void* operator new(
    std::size_t bytes) {  // NOLINT(misc-new-delete-overloads): the usual delete frees it
    ++allocations;
    if (void* memory = std::malloc(bytes)) return memory;
    throw std::bad_alloc();
}
#endif

namespace flowgpu::testing {
namespace {

TEST(Guest, AWarmCallAllocatesNothing) {
    const Flow flow = load_case("coupling_rqs");
    std::vector<std::byte> workspace(flow.prepare());
    for (const int rows : {1, 300}) {
        const Tensor x = randn({rows, 6}, 1);
        const Tensor context = randn({rows, 2}, 2);
        const Tensor out = zeros_like(x);
        const Tensor scalars = flow.log_prob(x, context);
        const Tensor expected = scalars.clone();
        const Flow guest = flow.with({.workspace = workspace});
        const std::int64_t before = allocations;
        guest.sample_into(out, scalars, context);
        guest.forward_into(out, scalars, x, context);
        guest.inverse_into(out, scalars, x, context);
        guest.score_into(scalars, out, x, context);
        flow.log_prob_into(scalars, x, context);
        EXPECT_EQ(allocations, before);
        guest.log_prob_into(scalars, x, context);
        EXPECT_TRUE(same_bits(scalars, expected));
        EXPECT_ERROR(ArgumentError,
                     flow.with({.workspace = std::span(workspace).first(8)}).log_prob(x, context),
                     "the workspace has 8 bytes");
    }
}

TEST(Guest, LeavesSubnormalNumbersToTheCaller) {
    for (const char* name : {"maf", "cnf_one_hidden"}) {
        const Flow flow = load_case(name, {Device::cpu(1)});
        const Tensor context = flow.context() > 0 ? randn({5, flow.context()}, 1) : Tensor();
        EXPECT_GT(sum(abs(flow.score(randn({5, flow.features()}, 0), context).gradient)).item(), 0);
        const volatile float least = std::numeric_limits<float>::min();
        EXPECT_GT(least / 4, 0) << name;
    }
}

TEST(Guest, EightThreadsShareAColdFlow) {
    for (const char* name : {"spline_rotation_spline", "cnf_one_hidden"}) {
        const Flow flow = load_case(name, {Device::cpu(1)});
        const auto work = [](const Flow& shared, int seed) {
            const Tensor x = shared.sample(1 + 20 * (seed % 2), {}, seed);
            return concatenate({reshape(shared.score(x).gradient, {-1}),
                                grad(shared.log_prob(x), shared.parameters())});
        };
        std::vector<Tensor> results(8);
        {
            std::vector<std::jthread> threads;
            for (int i = 0; i < 8; ++i)
                threads.emplace_back([&, i] { results[i] = work(flow, i); });
        }
        for (int i = 0; i < 8; ++i)
            EXPECT_TRUE(same_bits(results[i], work(load_case(name, {Device::cpu(1)}), i))) << name;
    }
}

TEST(Guest, StartsNoThreadsInsideAParallelRegion) {
    const auto thread_count = [] {
        return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
    };
    const Flow flow = load_case("nsf_unconditional", {Device::cpu(16)});
    const Tensor x = randn({20000, 6}, 1).to(Device::cpu(16));
    const int levels = omp_get_max_active_levels();
    omp_set_max_active_levels(2);
    std::atomic<std::ptrdiff_t> before = 0;
    std::atomic<std::ptrdiff_t> most = 0;
    std::atomic<bool> done = false;
#pragma omp parallel num_threads(2)
    {
#pragma omp single
        before = thread_count();
        if (omp_get_thread_num() == 0) {
            static_cast<void>(grad(flow.log_prob(x), flow.parameters()));
            done = true;
        }
        while (!done) most = std::max(most.load(), thread_count());
    }
    omp_set_max_active_levels(levels);
    EXPECT_GT(most, 0);
    EXPECT_LE(most, before);
}

ON_EVERY_BACKEND(Graphs);

TEST_P(Graphs, CaptureAWarmCallOnTheCallersStream) {
    const Flow flow = load_case("nsf_unconditional", {device, dtype});
    flow.prepare();
    const Stream stream(device);
    const Tensor x = Tensor::zeros({40, 6}, dtype, stream.device());
    const Tensor gradient = zeros_like(x);
    const auto replay = kernels::backend_of(device).record(
        [&] { flow.score_into({}, gradient, x); }, stream.device());
    for (const unsigned seed : {1, 2}) {
        x.copy_from(random({40, 6}, seed));
        replay();
        EXPECT_TRUE(same_bits(gradient, flow.score(random({40, 6}, seed)).gradient));
    }
}

}  // namespace
}  // namespace flowgpu::testing
