// An integrator that draws from a flow, evaluates its integrand and sums, all in one kernel. It
// does not link to flowgpu. The flow is the one that ../importance_sampling.cpp trains:
//
//     importance_sampling peak.safetensors
//     flowgpu export peak.safetensors --methods sample --namespace peak --output peak.cuh
//     nvcc -std=c++20 -arch=sm_80 integrate.cu

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>

#include "peak.cuh"

namespace {

constexpr int warps = 4;

/// A normal density inside the unit cube, so its integral is 1.
__device__ float integrand(const float (&x)[peak::features]) {
    constexpr float width = 0.08F;
    constexpr float centre[] = {0.4F, 0.5F, 0.6F};
    float density = 1;
    for (int i = 0; i < peak::features; ++i) {
        const float u = (x[i] - centre[i]) / width;
        density *= expf(-u * u / 2) / (width * 2.5066283F);
    }
    return density;
}

/// `count` is a multiple of 32, since the lanes of a warp must draw together.
__global__ void integrate(std::int64_t count, std::uint64_t seed, double* sums) {
    __shared__ peak::Workspace workspaces[warps];
    const unsigned warp = threadIdx.x / 32;
    double sum = 0;
    double squares = 0;
    for (std::int64_t row = 32 * (blockIdx.x * warps + warp); row < count;
         row += 32 * warps * gridDim.x) {
        float x[peak::features];
        const float log_density = peak::sample(workspaces[warp], x, seed, row);
        const double weight = integrand(x) * expf(-log_density);
        sum += weight;
        squares += weight * weight;
    }
    atomicAdd(sums, sum);
    atomicAdd(sums + 1, squares);
}

}  // namespace

int main(int argc, char** argv) {
    const std::int64_t count = argc > 1 ? std::strtoll(argv[1], nullptr, 10) / 32 * 32 : 1 << 24;
    void* memory = nullptr;
    double sums[2] = {};
    if (cudaMalloc(&memory, sizeof sums) != cudaSuccess) return 77;  // skipped for want of a GPU
    cudaMemsetAsync(memory, 0, sizeof sums, nullptr);
    cudaLaunchConfig_t config{};
    config.gridDim = 256;
    config.blockDim = 32 * warps;
    cudaLaunchKernelEx(&config, integrate, count, std::uint64_t{7}, static_cast<double*>(memory));
    cudaMemcpyAsync(sums, memory, sizeof sums, cudaMemcpyDefault, nullptr);
    if (cudaStreamSynchronize(nullptr) != cudaSuccess) return 1;
    cudaFree(memory);

    const double mean = sums[0] / static_cast<double>(count);
    const double variance = sums[1] / static_cast<double>(count) - mean * mean;
    const double error = std::sqrt(variance / static_cast<double>(count));
    std::printf("the integral is %.5f +- %.5f\n", mean, error);
    return std::abs(mean - 1) < 5 * error && variance < 4
               ? 0
               : 1;  // uniform draws have a variance of 43
}
