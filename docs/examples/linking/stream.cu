// A CUDA program that calls flowgpu between its own kernels, on its own stream, inside a graph.

#include <cuda_runtime.h>
#include <flowgpu/flowgpu.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

constexpr int rows = 4096;

__global__ void make_grid(float* x) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    x[i] = -10 + 20 * (static_cast<float>(i) + 0.5F) / rows;
}

__global__ void to_mass(float* values) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    values[i] = std::exp(values[i]) * 20 / rows;
}

void check(flowgpu_status status) {
    if (status == FLOWGPU_OK) return;
    std::fprintf(stderr, "flowgpu: %s\n", flowgpu_last_error());
    std::exit(status == FLOWGPU_DEVICE_ERROR ? 77 : 1);  // 77: skipped for want of a GPU
}

}  // namespace

int main() {
    flowgpu_options options{};
    options.device = "cuda";
    flowgpu_flow* flow = nullptr;
    check(flowgpu_from_json(R"({"type": "NSF", "features": 1, "transforms": 1})", &options, &flow));
    check(flowgpu_prepare(flow, FLOWGPU_METHOD_LOG_PROB, nullptr));  // a capture needs it warm

    cudaStream_t stream = nullptr;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    void* memory = nullptr;
    cudaMalloc(&memory, sizeof(float) * 2 * rows);
    auto* const x = static_cast<float*>(memory);
    float* const mass = x + rows;
    flowgpu_call call{};
    call.stream = stream;
    cudaLaunchConfig_t config{};
    config.gridDim = rows / 256;
    config.blockDim = 256;
    config.stream = stream;

    cudaGraph_t graph = nullptr;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cudaLaunchKernelEx(&config, make_grid, x);
    check(flowgpu_log_prob(flow, rows, x, nullptr, mass, &call));
    cudaLaunchKernelEx(&config, to_mass, mass);
    cudaStreamEndCapture(stream, &graph);

    cudaGraphExec_t executable = nullptr;
    cudaGraphInstantiateWithFlags(&executable, graph, 0);
    cudaGraphLaunch(executable, stream);
    std::vector<float> host(rows);
    cudaMemcpyAsync(host.data(), mass, sizeof(float) * rows, cudaMemcpyDefault, stream);
    cudaStreamSynchronize(stream);

    double total = 0;
    for (const float value : host) total += value;
    std::printf("the density integrates to %g\n", total);
    cudaGraphExecDestroy(executable);
    cudaGraphDestroy(graph);
    cudaFree(memory);
    cudaStreamDestroy(stream);
    flowgpu_free(flow);
    return std::abs(total - 1) < 1e-2 ? 0 : 1;
}
