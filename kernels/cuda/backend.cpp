#include "flowgpu/error.hpp"
#include "kernels/cuda/executables.hpp"
#include "kernels/message.hpp"

namespace flowgpu::kernels {
namespace cuda {
namespace {

class CudaBackend final : public Backend {
public:
    void require(int index) const override {
        const int count = device_count();
        if (index < 0 || index >= count) {
            throw DeviceError(message("cuda:", index, " does not exist: this machine has ", count,
                                      " CUDA devices"));
        }
        int major = 0;
        check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, index),
              "query the device");
        if (major < 8) {
            throw DeviceError(message("cuda:", index, " has compute capability ", major,
                                      ".x, and flowgpu needs 8.0 or later"));
        }
    }

    [[nodiscard]] int device_count() const override {
        int count = 0;
        check(cudaGetDeviceCount(&count), "find a device");
        return count;
    }

    [[nodiscard]] std::string description(const Device& device) const override {
        cudaDeviceProp properties{};
        check(cudaGetDeviceProperties(&properties, device.index()), "query the device");
        return message(properties.name, ", sm_", properties.major, properties.minor, ", ",
                       properties.multiProcessorCount, " multiprocessors, ",
                       properties.totalGlobalMem >> 30U, " GiB");
    }

    [[nodiscard]] std::shared_ptr<CUstream_st> make_stream(const Device& device) const override {
        const CurrentDevice current(device.index());
        cudaStream_t stream = nullptr;
        check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
        return {stream, cudaStreamDestroy};
    }

    void synchronize(const Device& device) const override {
        const CurrentDevice current(device.index());
        check(cudaStreamSynchronize(device.stream()), "finish the queued work");
    }

    [[nodiscard]] std::shared_ptr<void> allocate(std::size_t bytes,
                                                 const Device& device) const override {
        return allocate_on_stream(bytes, device);
    }

    [[nodiscard]] bool owns(const void* pointer) const override {
        cudaPointerAttributes attributes{};
        check(cudaPointerGetAttributes(&attributes, pointer), "tell where a pointer points");
        return attributes.type == cudaMemoryTypeDevice || attributes.type == cudaMemoryTypeManaged;
    }

    void copy(void* to, const void* from, std::size_t bytes, const Device& device) const override {
        const CurrentDevice current(device.index());
        check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, device.stream()), "copy memory");
    }

    void perform(const Job& job, DType dtype, const Device& device) const override {
        const CurrentDevice current(device.index());
        perform_job(job, dtype, device);
    }

    [[nodiscard]] std::function<void()> record(const std::function<void()>& work,
                                               const Device& device) const override {
        const CurrentDevice current(device.index());
        check(cudaStreamBeginCapture(device.stream(), cudaStreamCaptureModeThreadLocal),
              "capture a graph");
        std::exception_ptr failure;
        try {
            work();
        } catch (...) {
            failure = std::current_exception();  // the capture must end either way
        }
        cudaGraph_t captured = nullptr;
        const cudaError_t status = cudaStreamEndCapture(device.stream(), &captured);
        const std::unique_ptr<CUgraph_st, cudaError_t (*)(cudaGraph_t)> graph(captured,
                                                                              cudaGraphDestroy);
        if (failure) std::rethrow_exception(failure);
        check(status, "capture a graph");
        cudaGraphExec_t executable = nullptr;
        check(cudaGraphInstantiateWithFlags(&executable, graph.get(), 0), "instantiate a graph");
        return [device, owned = std::shared_ptr<std::remove_pointer_t<cudaGraphExec_t>>(
                            executable, cudaGraphExecDestroy)] {
            const CurrentDevice chosen(device.index());
            check(cudaGraphLaunch(owned.get(), device.stream()), "launch a graph");
        };
    }

    [[nodiscard]] double time(const std::function<void()>& work,
                              const Device& device) const override {
        const CurrentDevice current(device.index());
        const auto make_event = [] {
            cudaEvent_t event = nullptr;
            check(cudaEventCreate(&event), "create an event");
            return std::shared_ptr<CUevent_st>(event, cudaEventDestroy);
        };
        const auto start = make_event();
        const auto end = make_event();
        check(cudaEventRecord(start.get(), device.stream()), "record an event");
        work();
        check(cudaEventRecord(end.get(), device.stream()), "record an event");
        synchronize(device);
        float milliseconds = 0;
        check(cudaEventElapsedTime(&milliseconds, start.get(), end.get()), "read an event");
        return milliseconds / 1e3;
    }

    /// As long as each tile has a multiprocessor to itself.
    [[nodiscard]] int few_rows(bool /*trains*/, const Device& device) const override {
        return warp_size * attribute(cudaDevAttrMultiProcessorCount, device);
    }

    [[nodiscard]] std::vector<Tiling> tilings(const Usage& usage,
                                              const Device& device) const override {
        std::vector<Tiling> choices = fused_tilings(usage, device);
        if (usage.solves) {
            choices.back().max_slots = wide_tiling().max_slots;
        } else {
            choices.push_back(wide_tiling());
        }
        return choices;
    }

    [[nodiscard]] std::unique_ptr<Executable> load(Program program, const Usage& usage,
                                                   const Device& device) const override {
        const CurrentDevice current(device.index());
        if (usage.solves) return load_solver(std::move(program), usage, device);
        const bool fused = program.tiling.layout == Tiling::Layout::fragments;
        return (fused ? load_fused : load_wide)(std::move(program), usage, device);
    }

    [[nodiscard]] std::unique_ptr<Executable> specialise(const Emit& emit, const Usage& usage,
                                                         const Device& device) const override {
        const CurrentDevice current(device.index());
        return load_specialised(emit, usage, device);
    }
};

}  // namespace
}  // namespace cuda

const Backend& cuda_backend() {
    static const cuda::CudaBackend backend;
    return backend;
}

}  // namespace flowgpu::kernels
