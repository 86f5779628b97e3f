// On a real GPU: each PTX wrapper against the arithmetic that the emulator puts in its place.

#include "kernels/cuda/ptx.cuh"
#include "kernels/cuda/runtime.hpp"
#include "tests/emulator/special_functions.hpp"
#include "tests/emulator/tensor_core.hpp"
#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

__global__ void run_mma(emulator::Fragments<float>* warp) {
    emulator::Fragments<float>& mine = warp[threadIdx.x];
    kernels::ptx::mma_tf32(mine.c, mine.a, mine.b);
}

__global__ void run_mma(emulator::Fragments<double>* warp) {
    emulator::Fragments<double>& mine = warp[threadIdx.x];
    kernels::ptx::mma_f64(mine.c, mine.a, mine.b);
}

__global__ void run_mma(emulator::Fragments<unsigned>* warp) {
    emulator::Fragments<unsigned>& mine = warp[threadIdx.x];
    kernels::ptx::mma_f16(mine.c, mine.a, mine.b);
}

/// The instructions that take one or two numbers. The twins are in `twin_results`.
constexpr int scalar_results = 10;

__global__ void run_scalars(const float* in, float* out) {
    namespace ptx = kernels::ptx;
    const float x = in[blockIdx.x * 32 + threadIdx.x];
    const unsigned halves = ptx::to_halves(x, -x / 3);
    const float results[scalar_results] = {ptx::first_half(halves),
                                           ptx::second_half(halves),
                                           ptx::maximum(x, 0.5F),
                                           ptx::exchange(x, 1),
                                           ptx::exchange(x, 2),
                                           ptx::any(x > 1e4F) ? 1.0F : 0.0F,
                                           ptx::reciprocal(x),
                                           ptx::square_root(x),
                                           ptx::exp2(x),
                                           ptx::log2(x)};
    for (int i = 0; i < scalar_results; ++i)
        out[(blockIdx.x * 32 + threadIdx.x) * scalar_results + i] = results[i];
}

std::array<float, scalar_results> twin_results(std::span<const double> warp, int lane) {
    const auto x = static_cast<float>(warp[lane]);
    const auto halved = [](float value) { return kernels::value_of_half(kernels::half_of(value)); };
    return {halved(x),
            halved(-x / 3),
            std::isnan(x) ? x : std::max(x, 0.5F),
            static_cast<float>(warp[lane ^ 1]),
            static_cast<float>(warp[lane ^ 2]),
            std::ranges::any_of(warp, [](double value) { return value > 1e4; }) ? 1.0F : 0.0F,
            emulator::reciprocal(x),
            emulator::square_root(x),
            emulator::exp2(x),
            emulator::log2(x)};
}

/// Two groups of copies, each read by other lanes than the one that started it.
__global__ void run_copies(const float* in, float* out) {
    namespace ptx = kernels::ptx;
    auto* const shared = static_cast<float*>(ptx::shared_memory());
    ptx::start_copy<0>(shared + 4 * threadIdx.x, in + 4 * threadIdx.x);
    ptx::commit_copies();
    ptx::start_copy<512>(shared + 4 * threadIdx.x, in + 4 * threadIdx.x);
    ptx::commit_copies();
    ptx::wait_for_copies<1>();
    ptx::sync_warp();
    for (unsigned i = threadIdx.x; i < 128; i += 32) out[i] = shared[i];
    ptx::wait_for_copies<0>();
    ptx::sync_warp();
    for (unsigned i = 128 + threadIdx.x; i < 256; i += 32) out[i] = shared[i];
}

class Ptx : public OnBackend {
protected:
    /// The rounding inside an instruction differs between cards, but the operands' places do not.
    template <class T>
    void compare(double limit) {
        start({Device::Kind::cuda, dtype_of<T>});
        if (IsSkipped()) return;
        emulator::Warp<T> warp{};
        const Tensor host =
            Tensor::view(reinterpret_cast<T*>(warp.data()), {sizeof warp / sizeof(T)});
        const Tensor registers = random(host.shape(), 1);
        host.copy_from(registers);
        emulator::multiply(warp);
        void (*kernel)(emulator::Fragments<T>*) = run_mma;
        kernels::cuda::launch_kernel(
            kernel, {1, 32}, device,
            static_cast<emulator::Fragments<T>*>(registers.mutable_bytes()));
        EXPECT_LT(max_error(registers, host), limit);
    }
};

TEST_F(Ptx, MatchesItsTwin_cuda_float32) { compare<float>(2e-6); }
TEST_F(Ptx, MatchesItsTwin_cuda_float64) { compare<double>(1e-14); }

TEST_F(Ptx, ProductsOfHalvesMatchTheirTwin_cuda_float32) {
    start({Device::Kind::cuda, DType::float32});
    if (IsSkipped()) return;
    emulator::Warp<unsigned> warp{};
    const std::vector<double> numbers = random({32 * 16}, 1).to_vector();
    auto next = [number = numbers.begin()]() mutable { return static_cast<float>(*number++); };
    for (emulator::Fragments<unsigned>& lane : warp) {
        for (unsigned* word : {lane.a, lane.a + 1, lane.a + 2, lane.a + 3, lane.b, lane.b + 1}) {
            *word = kernels::half_of(next());
            *word |= kernels::half_of(next() * 1e-4F) << 16U;  // many of these are subnormal
        }
        for (float& sum : lane.c) sum = next();
    }
    const Tensor host =
        Tensor::view(reinterpret_cast<float*>(warp.data()), {32, sizeof warp[0] / sizeof(float)});
    const Tensor registers = host.to(device);
    device.synchronize();
    emulator::multiply(warp);
    void (*kernel)(emulator::Fragments<unsigned>*) = run_mma;
    kernels::cuda::launch_kernel(
        kernel, {1, 32}, device,
        static_cast<emulator::Fragments<unsigned>*>(registers.mutable_bytes()));
    EXPECT_LT(max_error(slice(registers, 1, 4, 8), slice(host, 1, 4, 8)), 2e-6);
}

TEST_F(Ptx, ScalarInstructionsMatchTheirTwins_cuda_float32) {
    start({Device::Kind::cuda, DType::float32});
    if (IsSkipped()) return;
    constexpr int count = 4096;
    std::vector<double> in = (random({count}, 1) * exp(random({count}, 2, 5))).to_vector();
    std::ranges::copy(
        std::array{0.0, 1.0, 65519.0, 65520.0, 0x1p-25, 0x1.8p-24, infinity, not_a_number},
        in.begin());
    const Tensor given = tensor(in);
    const Tensor out = Tensor::empty({count, scalar_results}, dtype, device);
    kernels::cuda::launch_kernel(run_scalars, {count / 32, 32}, device, given.data<float>(),
                                 out.mutable_data<float>());
    const std::vector<double> results = out.to_vector();
    for (int i = 0; i < count * scalar_results; ++i) {
        const int row = i / scalar_results;
        const int result = i % scalar_results;
        const double twin =
            twin_results(std::span(in).subspan(row / 32 * 32, 32), row % 32)[result];
        // The last four are approximations on both sides, of which the logarithm's error is
        // absolute.
        const double allowed =
            result < 6 ? 0 : 0x1p-21 * (std::abs(twin) + (result == 9 ? 1 : 0)) + 0x1p-126;
        ASSERT_TRUE(results[i] == twin || (std::isnan(results[i]) && std::isnan(twin)) ||
                    std::abs(results[i] - twin) <= allowed)
            << "result " << result << " of " << in[row] << " is " << results[i] << ", not " << twin;
    }
}

TEST_F(Ptx, CopiesArriveWhenTheyAreWaitedFor_cuda_float32) {
    start({Device::Kind::cuda, DType::float32});
    if (IsSkipped()) return;
    const Tensor in = random({256}, 1);
    const Tensor out = zeros_like(in);
    kernels::cuda::launch_kernel(run_copies, {1, 32, 1024}, device, in.data<float>(),
                                 out.mutable_data<float>());
    EXPECT_TRUE(same_bits(out, in));
}

}  // namespace
}  // namespace flowgpu::testing
