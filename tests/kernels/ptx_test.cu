// On a real GPU: each PTX wrapper against the arithmetic that the emulator puts in its place.

#include "kernels/cuda/ptx.cuh"
#include "kernels/cuda/runtime.hpp"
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

}  // namespace
}  // namespace flowgpu::testing
