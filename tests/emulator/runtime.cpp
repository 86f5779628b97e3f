// A CUDA runtime with one device. Work waits in its stream until someone synchronises that stream,
// so code that forgets to, or that relies on order across streams, reads NaN.

#include <algorithm>
#include <chrono>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "tests/emulator/emulator.hpp"

// NOLINTBEGIN(readability-identifier-naming)
struct CUgraph_st {
    std::vector<std::function<void()>> work;
};

struct CUstream_st {
    std::vector<std::function<void()>> queue;
    std::unique_ptr<CUgraph_st> capture;
};

struct CUevent_st {
    std::chrono::steady_clock::time_point time;
};
// NOLINTEND(readability-identifier-naming)

namespace emulator {
namespace {

constexpr int multiprocessors = 2;

struct Runtime {
    std::recursive_mutex mutex;
    CUstream_st default_stream;
    std::set<CUstream_st*> streams{&default_stream};
    std::map<const std::byte*, std::shared_ptr<GuardedMemory>> allocations;
    std::map<const void*, int> shared_memory_allowed;
    cudaError_t failure = cudaSuccess;  ///< of queued work

    CUstream_st& operator[](cudaStream_t stream) {
        return stream == nullptr ? default_stream : *stream;
    }

    [[nodiscard]] bool capturing() const {
        return std::ranges::any_of(
            streams, [](const CUstream_st* stream) { return stream->capture != nullptr; });
    }

    /// How many bytes of device memory lie from here on, or -1 for host memory.
    [[nodiscard]] std::ptrdiff_t room(const void* pointer) const {
        const auto* address = static_cast<const std::byte*>(pointer);
        auto after = allocations.upper_bound(address);
        if (after == allocations.begin()) return -1;
        const GuardedMemory& memory = *(--after)->second;
        return std::max<std::ptrdiff_t>(-1, memory.data() + memory.size() - address);
    }

    void drain(CUstream_st& stream) {
        for (auto& work : std::exchange(stream.queue, {})) std::exchange(work, nullptr)();
    }

    void check_guards() {
        for (const auto& [address, memory] : allocations) {
            if (!memory->check_guards()) failure = cudaErrorIllegalAddress;
        }
    }
};

/// The runtime, locked.
class Locked {
public:
    Runtime* operator->() const { return &runtime(); }
    Runtime& operator*() const { return runtime(); }

private:
    static Runtime& runtime() {
        static auto* const instance = new Runtime;  // outlives every static tensor
        return *instance;
    }
    std::scoped_lock<std::recursive_mutex> lock_{runtime().mutex};
};

cudaError_t allocate(void** pointer, std::size_t bytes) {
    const Locked runtime;
    if (counters().bytes_in_use + bytes > controls().memory_limit) return cudaErrorMemoryAllocation;
    auto memory = std::make_shared<GuardedMemory>(bytes);
    *pointer = memory->data();
    runtime->allocations[memory->data()] = memory;
    ++counters().allocations;
    counters().peak_bytes = std::max(counters().peak_bytes, counters().bytes_in_use += bytes);
    return cudaSuccess;
}

/// The memory counts as free at once, and goes away when the last copy of the result does.
std::shared_ptr<void> retire(void* pointer) {
    const Locked runtime;
    counters().bytes_in_use -= runtime->allocations.at(static_cast<std::byte*>(pointer))->size();
    return {pointer, [](void* address) {
                const Locked owner;
                if (!owner->allocations.extract(static_cast<std::byte*>(address))
                         .mapped()
                         ->check_guards())
                    owner->failure = cudaErrorIllegalAddress;
            }};
}

}  // namespace

Controls& controls() {
    static Controls values;
    return values;
}

Counters& counters() {
    static Counters values;
    return values;
}

void enqueue(cudaStream_t stream, std::function<void()> work) {
    const Locked runtime;
    CUstream_st& target = (*runtime)[stream];
    (target.capture != nullptr ? target.capture->work : target.queue).push_back(std::move(work));
}

cudaError_t allow_shared_memory(const void* kernel, int bytes) {
    if (bytes > controls().shared_memory_limit) return cudaErrorInvalidValue;
    Locked()->shared_memory_allowed[kernel] = bytes;
    return cudaSuccess;
}

cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel,
                   std::function<void()> thread) {
    const Locked runtime;
    if (controls().launches_to_refuse > 0) {
        --controls().launches_to_refuse;
        return cudaErrorLaunchFailure;
    }
    const unsigned threads = config.blockDim.x;
    if (config.gridDim.x == 0 || threads == 0 || threads > 1024 || threads % 32 != 0)
        return cudaErrorInvalidConfiguration;
    if (std::cmp_greater(config.dynamicSmemBytes,
                         std::max(48 << 10, runtime->shared_memory_allowed[kernel])))
        return cudaErrorInvalidValue;
    ++counters().launches;
    enqueue(config.stream, [config, thread = std::move(thread)] {
        if (const cudaError_t error = run_grid(config, thread); error != cudaSuccess)
            Locked()->failure = error;
    });
    return cudaSuccess;
}

}  // namespace emulator

// NOLINTBEGIN(readability-identifier-naming)
using emulator::Locked;

const char* cudaGetErrorString(cudaError_t error) {
    switch (error) {
        case cudaErrorMemoryAllocation: return "out of memory";
        case cudaErrorIllegalAddress: return "an illegal memory access was encountered";
        case cudaErrorLaunchFailure: return "unspecified launch failure";
        case cudaErrorStreamCaptureUnsupported:
            return "operation not permitted when stream is capturing";
        default: return "invalid argument";
    }
}

cudaError_t cudaGetLastError() { return cudaSuccess; }

cudaError_t cudaGetDeviceCount(int* count) {
    *count = 1;
    return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
    *device = 0;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) { return device == 0 ? cudaSuccess : cudaErrorInvalidDevice; }

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
    if (attribute == cudaDevAttrMultiProcessorCount) *value = emulator::multiprocessors;
    if (attribute == cudaDevAttrComputeCapabilityMajor) *value = 9;
    if (attribute == cudaDevAttrComputeCapabilityMinor) *value = 0;
    if (attribute == cudaDevAttrMaxSharedMemoryPerBlockOptin)
        *value = emulator::controls().shared_memory_limit;
    return cudaSetDevice(device);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
    *properties = {"emulator", 9, 0, emulator::multiprocessors, emulator::controls().memory_limit};
    return cudaSetDevice(device);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
    Locked()->streams.insert(*stream = new CUstream_st);
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    const Locked runtime;
    runtime->drain(*stream);
    runtime->streams.erase(stream);
    delete stream;
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    const Locked runtime;
    if ((*runtime)[stream].capture != nullptr) return cudaErrorStreamCaptureUnsupported;
    ++emulator::counters().synchronisations;
    runtime->drain((*runtime)[stream]);
    runtime->check_guards();
    return std::exchange(runtime->failure, cudaSuccess);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
    if (stream == nullptr) return cudaErrorStreamCaptureUnsupported;
    const Locked runtime;
    stream->capture = std::make_unique<CUgraph_st>();
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
    const Locked runtime;
    *graph = stream->capture.release();
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
    *executable = new CUgraph_st(*graph);
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
    const Locked runtime;
    ++emulator::counters().graph_launches;
    for (const auto& work : executable->work) emulator::enqueue(stream, work);
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    delete graph;
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
    return cudaGraphDestroy(executable);
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
    *event = new CUevent_st;
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    delete event;
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    emulator::enqueue(stream, [event] { event->time = std::chrono::steady_clock::now(); });
    return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
    *milliseconds = std::chrono::duration<float, std::milli>(end->time - start->time).count();
    return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
    attributes->type =
        Locked()->room(pointer) >= 0 ? cudaMemoryTypeDevice : cudaMemoryTypeUnregistered;
    return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
    return Locked()->capturing() ? cudaErrorStreamCaptureUnsupported
                                 : emulator::allocate(memory, bytes);
}

cudaError_t cudaFree(void* memory) {
    const Locked runtime;
    for (CUstream_st* stream : runtime->streams) runtime->drain(*stream);
    emulator::retire(memory);
    return cudaSuccess;
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* /*properties*/) {
    *pool = nullptr;
    return cudaSuccess;
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, cudaMemPoolAttr /*attribute*/,
                                    void* /*value*/) {
    return cudaSuccess;
}

cudaError_t cudaMallocFromPoolAsync(void** memory, std::size_t bytes, cudaMemPool_t /*pool*/,
                                    cudaStream_t /*stream*/) {
    return emulator::allocate(memory, bytes);
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream) {
    emulator::enqueue(stream, [retired = emulator::retire(memory)] {});
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
    if (bytes == 0) return cudaSuccess;
    const Locked runtime;
    for (const void* side : {static_cast<const void*>(to), from}) {
        if (runtime->room(side) >= 0 && std::cmp_less(runtime->room(side), bytes))
            return cudaErrorInvalidValue;
    }
    if (runtime->room(from) >= 0) {
        emulator::enqueue(stream, [=] { std::memcpy(to, from, bytes); });
    } else {  // pageable memory is staged before the call returns
        const auto* first = static_cast<const std::byte*>(from);
        emulator::enqueue(stream, [to, staged = std::vector(first, first + bytes)] {
            std::memcpy(to, staged.data(), staged.size());
        });
    }
    return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* memory, int value, std::size_t bytes, cudaStream_t stream) {
    if (std::cmp_less(Locked()->room(memory), bytes)) return cudaErrorInvalidValue;
    emulator::enqueue(stream, [=] { std::memset(memory, value, bytes); });
    return cudaSuccess;
}
// NOLINTEND(readability-identifier-naming)
