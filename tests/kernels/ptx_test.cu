// On a real GPU: each PTX wrapper against the arithmetic that the emulator puts in its place.

#include "kernels/cuda/ptx.cuh"
#include "kernels/cuda/runtime.hpp"
#include "tests/emulator/tensor_core.hpp"
#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

__global__ void run_mma(emulator::Fragments<float>* warp) {
    emulator::Fragments<float>& mine = warp[threadIdx.x];
    float c[4] = {mine.c[0], mine.c[1], mine.c[2], mine.c[3]};  // NOLINT(modernize-avoid-c-arrays)
    kernels::ptx::mma_tf32(c, {mine.a[0], mine.a[1], mine.a[2], mine.a[3]}, {mine.b[0], mine.b[1]});
    for (int i = 0; i < 4; ++i) mine.c[i] = c[i];
}

__global__ void run_mma(emulator::Fragments<double>* warp) {
    emulator::Fragments<double>& mine = warp[threadIdx.x];
    kernels::ptx::mma_f64(mine.c[0], mine.c[1], mine.a[0], mine.b[0]);
}

class Ptx : public OnBackend {
protected:
    /// The rounding inside an instruction differs between cards, but the operands' places do not.
    template <class T>
    void compare(double limit) {
        start({Device::Kind::cuda, dtype_of<T>});
        if (IsSkipped()) return;
        emulator::Warp<T> warp{};
        const Tensor host = Tensor::view(warp[0].a.data(), {sizeof warp / sizeof(T)});
        const Tensor registers = random(host.shape(), 1);
        host.copy_from(registers);
        emulator::multiply(warp);
        void (*kernel)(emulator::Fragments<T>*) = run_mma;
        kernels::cuda::launch_kernel(kernel, {1, 32}, device, static_cast<emulator::Fragments<T>*>(registers.mutable_bytes()));
        EXPECT_LT(max_error(registers, host), limit);
    }
};

TEST_F(Ptx, MatchesItsTwin_cuda_float32) { compare<float>(2e-6); }
TEST_F(Ptx, MatchesItsTwin_cuda_float64) { compare<double>(1e-14); }

}  // namespace
}  // namespace flowgpu::testing
