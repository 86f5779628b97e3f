// Bugs planted for the emulator to catch, and what only it can observe of the CUDA back end.

#include "tests/emulator/emulator.hpp"

#include <emulated_ptx.hpp>

#include "kernels/cuda/array_access.cuh"
#include "kernels/cuda/runtime.hpp"
#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

using emulator::Order;
using kernels::cuda::launch_kernel;

class Emulator : public OnBackend {
    void SetUp() override { start({Device::Kind::cuda, DType::float32}); }
    void TearDown() override { emulator::controls() = {}; }
};

// No tensor of a test is large enough to reach the upper bits.
TEST_F(Emulator, DivisorsAreExactUpToTheLargestIndex) {
    constexpr std::int64_t largest = std::numeric_limits<std::int64_t>::max();
    for (int bits = 0; bits < 63; ++bits) {
        const std::int64_t power = std::int64_t{1} << bits;
        for (const std::int64_t value : {power, power + 1, power + power / 3, power - 1 + power}) {
            const std::int64_t multiple = largest / value * value;
            for (const std::int64_t number : {value - 1, value, multiple - 1, multiple, largest}) {
                const auto [quotient, remainder] = kernels::cuda::Divisor(value).divide(number);
                ASSERT_EQ(quotient, number / value) << number << " / " << value;
                ASSERT_EQ(remainder, number % value) << number << " % " << value;
            }
        }
    }
}

/// Each thread publishes its number, and then reads that of a thread in the warp before.
void pass_down(float* out, bool barrier) {
    auto* shared = static_cast<float*>(kernels::ptx::shared_memory());
    shared[threadIdx.x] = static_cast<float>(threadIdx.x);
    if (barrier) __syncthreads();
    out[threadIdx.x] = shared[threadIdx.x % 32];
}

TEST_F(Emulator, CatchesAMissingBarrier) {
    const auto is_right = [&](Order order, bool barrier) {
        emulator::controls().order = order;
        const Tensor out = Tensor::empty({256}, dtype, device);
        launch_kernel(pass_down, {1, 256, 1024}, device, out.mutable_data<float>(), barrier);
        std::vector<double> expected(256);
        for (int i = 0; i < 256; ++i) expected[i] = i % 32;
        return max_error(out, expected) == 0;
    };
    for (const Order order : {Order::forward, Order::reversed, Order::shuffled})
        EXPECT_TRUE(is_right(order, true));
    EXPECT_TRUE(is_right(Order::forward, false)) << "which is why one order is not enough";
    EXPECT_FALSE(is_right(Order::reversed, false));
    EXPECT_FALSE(is_right(Order::shuffled, false) && is_right(Order::shuffled, false) &&
                 is_right(Order::shuffled, false));
}

void write_past_the_end(float* out) { out[threadIdx.x + 1] = 1; }
void write_past_shared_memory() {
    static_cast<float*>(kernels::ptx::shared_memory())[threadIdx.x + 1] = 1;
}

TEST_F(Emulator, CatchesOverflows) {
#ifdef __SANITIZE_ADDRESS__
    GTEST_SKIP() << "the sanitizer ends the program at the write itself";
#endif
    const Tensor out = Tensor::empty({32}, dtype, device);
    launch_kernel(write_past_the_end, {1, 32}, device, out.mutable_data<float>());
    EXPECT_ERROR(DeviceError, device.synchronize(), "illegal memory access");
    launch_kernel(write_past_shared_memory, {1, 32, 128}, device);
    EXPECT_ERROR(DeviceError, device.synchronize(), "illegal memory access");
}

void diverge_at_a_barrier() {
    if (threadIdx.x < 32) __syncthreads();
}

TEST_F(Emulator, EnforcesUniformBarriersAndLaunchLimits) {
    launch_kernel(diverge_at_a_barrier, {1, 64}, device);
    EXPECT_ERROR(DeviceError, device.synchronize(), "launch failure");
    EXPECT_ERROR(DeviceError, launch_kernel(diverge_at_a_barrier, {1, 2048}, device),
                 "launch a kernel");
    EXPECT_ERROR(DeviceError, launch_kernel(diverge_at_a_barrier, {1, 32, 100000}, device),
                 "launch a kernel");
}

TEST_F(Emulator, WorkWaitsForASynchronisation) {
    const Tensor ones = Tensor::full({4}, 1, dtype, device);
    EXPECT_TRUE(std::isnan(ones.data<float>()[0]));
    device.synchronize();
    EXPECT_EQ(ones.data<float>()[0], 1);
}

TEST_F(Emulator, FlowsGiveTheSameBitsInEveryThreadOrder) {
    const Flow flow = load_case("nsf_residual", {device});
    const Tensor context = random_context(flow, 1);
    const Samples expected = flow.sample_and_log_prob(40, context);
    device.synchronize();
    for (const Order order : {Order::forward, Order::reversed}) {
        emulator::controls().order = order;
        EXPECT_TRUE(same_bits(flow.sample_and_log_prob(40, context).log_prob, expected.log_prob));
    }
}

TEST_F(Emulator, AWarmCallIsOneLaunchAndNothingElse) {
    const Flow flow = load_case("nsf_unconditional", {device});
    const Tensor x = random({70, 6}, 1);
    const Tensor out = flow.log_prob(x);
    const emulator::Counters before = emulator::counters();
    flow.log_prob_into(out, x);
    EXPECT_EQ(emulator::counters().launches, before.launches + 1);
    EXPECT_EQ(emulator::counters().allocations, before.allocations);
    EXPECT_EQ(emulator::counters().synchronisations, before.synchronisations);
}

TEST_F(Emulator, FlowsTooWideForSharedMemoryGiveTheSameResults) {
    emulator::controls().shared_memory_limit = 1024;
    for (const char* name : {"nsf_residual", "coupling_rqs", "nice_layer_norm"}) {
        const Flow wide = load_case(name, {device, DType::float64});
        const Flow cpu = load_case(name, {Device::cpu(), DType::float64});
        EXPECT_NE(wide.summary().find("cuBLAS"), std::string::npos);
        const Tensor context =
            wide.context() > 0 ? Tensor::full({wide.context()}, 0.3, DType::float64) : Tensor();
        const Tensor on_device = context.defined() ? context.to(device) : context;
        const Samples expected = cpu.sample_and_log_prob(45, context);
        EXPECT_LT(max_error(wide.sample(45, on_device), expected.x), 1e-10);
        EXPECT_LT(max_error(wide.log_prob(expected.x.to(device), on_device), expected.log_prob),
                  1e-9);
        EXPECT_LT(relative_error(grad(wide.rsample(45, on_device), wide.parameters()),
                                 grad(cpu.rsample(45, context), cpu.parameters())),
                  1e-9);
        EXPECT_LT(
            relative_error(grad(wide.log_prob(expected.x.to(device), on_device), wide.parameters()),
                           grad(cpu.log_prob(expected.x, context), cpu.parameters())),
            1e-9);
    }
}

TEST_F(Emulator, Tf32IsOptInAndLessAccurate) {
    const Tensor x = random({32, 6}, 1);
    const Tensor exact = load_case("nsf_unconditional", {Device::cpu(), DType::float64})
                             .log_prob(x.to(Device::cpu()).to(DType::float64));
    const double by_default =
        max_error(load_case("nsf_unconditional", {device}).log_prob(x), exact);
    const double in_tf32 = max_error(
        load_case("nsf_unconditional", {.device = device, .tf32 = true}).log_prob(x), exact);
    EXPECT_LT(by_default, 1e-5);
    EXPECT_GT(in_tf32, 10 * by_default);
    EXPECT_LT(in_tf32, 1e-2);
}

TEST_F(Emulator, TrainingStepsReplayAsAGraphWithoutTheHost) {
    const Data data{random({640, 2}, 1)};
    const auto cost_of = [&](std::int64_t steps) {
        Flow flow = make_flow(
            R"({"type": "Flow", "features": 2, "transform": [{"type": "coupling", "hidden_features": [4]}, {"type": "rotation"}]})");
        const emulator::Counters before = emulator::counters();
        emulator::counters().peak_bytes = before.bytes_in_use;
        fit(flow, data, {.steps = steps, .batch_size = 16, .validation = 0});
        const emulator::Counters& after = emulator::counters();
        return std::tuple(after.graph_launches - before.graph_launches,
                          after.launches - before.launches,
                          after.synchronisations - before.synchronisations,
                          after.peak_bytes - before.bytes_in_use);
    };
    const auto [few_graphs, few_launches, few_waits, few_bytes] = cost_of(5);
    const auto [graphs, launches, waits, bytes] = cost_of(35);
    EXPECT_EQ(graphs - few_graphs, 30);
    EXPECT_EQ(launches, few_launches);
    EXPECT_LT(waits - few_waits, 15) << "the host looks in only ten times a second";
    EXPECT_EQ(bytes, few_bytes);
}

TEST_F(Emulator, AFlowStaysUsableAfterFaults) {
    const Flow flow = load_case("nsf_unconditional", {device});
    const Tensor x = random({5, 6}, 1);
    emulator::controls().memory_limit = emulator::counters().bytes_in_use + 100;
    EXPECT_ERROR(MemoryError, flow.log_prob(x), "out of memory");
    emulator::controls() = {.launches_to_refuse = 1};
    EXPECT_ERROR(DeviceError, flow.log_prob(x), "launch");
    EXPECT_TRUE(same_bits(flow.log_prob(x), load_case("nsf_unconditional", {device}).log_prob(x)));
}

}  // namespace
}  // namespace flowgpu::testing
