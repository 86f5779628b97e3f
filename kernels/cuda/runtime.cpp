#include "kernels/cuda/runtime.hpp"

#include <map>
#include <mutex>

#include "flowgpu/error.hpp"
#include "kernels/message.hpp"

namespace flowgpu::kernels::cuda {
namespace {

/// A pool of our own, so that the caller's settings for the default pool stay as they are.
cudaMemPool_t pool_of(int index) {
    static std::mutex mutex;
    static std::map<int, cudaMemPool_t> pools;
    const std::scoped_lock lock(mutex);
    if (const auto found = pools.find(index); found != pools.end()) return found->second;

    cudaMemPoolProps properties{};  // NOLINT(bugprone-invalid-enum-default-initialization)
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, index};
    cudaMemPool_t pool = nullptr;
    check(cudaMemPoolCreate(&pool, &properties), "create a memory pool");
    std::uint64_t kept_bytes = std::uint64_t{512} << 20U;  // by default each sync empties the pool
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes),
          "set up a memory pool");
    return pools[index] = pool;
}

}  // namespace

void check(cudaError_t status, const char* action) {
    if (status == cudaSuccess) return;
    static_cast<void>(cudaGetLastError());  // or the caller's next check would report it again
    const std::string text = message("cuda: cannot ", action, ": ", cudaGetErrorString(status));
    if (status == cudaErrorMemoryAllocation) throw MemoryError(text);
    throw DeviceError(text);
}

CurrentDevice::CurrentDevice(int index) {
    check(cudaGetDevice(&previous_), "find the current device");
    changed_ = previous_ != index;
    if (changed_) check(cudaSetDevice(index), "select the device");
}

CurrentDevice::~CurrentDevice() {
    if (changed_) static_cast<void>(cudaSetDevice(previous_));
}

int attribute(cudaDeviceAttr name, const Device& device) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, name, device.index()), "read the device's limits");
    return value;
}

std::shared_ptr<void> allocate_on_stream(std::size_t bytes, const Device& device) {
    const CurrentDevice current(device.index());
    void* memory = nullptr;
    check(cudaMallocFromPoolAsync(&memory, std::max<std::size_t>(bytes, 1), pool_of(device.index()),
                                  device.stream()),
          "allocate memory");
    return {memory, [device](void* pointer) {
                // Errors are dropped: at exit the runtime may be gone before the last tensor.
                int previous = 0;
                if (cudaGetDevice(&previous) != cudaSuccess) return;
                if (previous != device.index()) static_cast<void>(cudaSetDevice(device.index()));
                static_cast<void>(cudaFreeAsync(pointer, device.stream()));
                if (previous != device.index()) static_cast<void>(cudaSetDevice(previous));
            }};
}

std::shared_ptr<void> upload(const void* data, std::size_t bytes, const Device& device) {
    void* pointer = nullptr;
    if (bytes == 0) return {};
    check(cudaMalloc(&pointer, bytes), "allocate memory");
    std::shared_ptr<void> memory(pointer, [](void* owned) { static_cast<void>(cudaFree(owned)); });
    if (data != nullptr)
        check(cudaMemcpyAsync(pointer, data, bytes, cudaMemcpyDefault, device.stream()),
              "upload a program");
    return memory;
}

}  // namespace flowgpu::kernels::cuda
