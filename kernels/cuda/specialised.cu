// Runs a program as a kernel of its own, which is generated, and compiled unless a cache has it.

#include <map>
#include <mutex>

#include "kernels/cuda/executables.hpp"
#include "kernels/cuda/toolchain.hpp"
#include "kernels/generator/disk_cache.hpp"
#include "kernels/generator/generator.hpp"

namespace flowgpu::kernels::cuda {
namespace {

using generator::Generated;

template <Real T>
__global__ void pack_stream_kernel(const StreamPack job) {
    for (std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < job.size;
         i += std::int64_t{gridDim.x} * blockDim.x)
        perform<T>(job, i);
}

std::string image_of(const std::string& source, const Device& device) {
    const int architecture = 10 * attribute(cudaDevAttrComputeCapabilityMajor, device) +
                             attribute(cudaDevAttrComputeCapabilityMinor, device);
    const std::string key =
        compiler_name() + "\nsm_" + std::to_string(architecture) + '\n' + source;
    const auto cache = generator::DiskCache::of_environment();
    if (std::optional<std::string> image = cache.find(key)) return std::move(*image);
    std::string image = compile(source, architecture).image;
    cache.keep(key, image);
    return image;
}

/// The source holds no weights, so all flows of one shape share a kernel.
const Launcher& launcher_of(const Generated& generated, const Device& device) {
    struct Loaded {
        std::mutex mutex;
        Launcher launcher;
    };
    static std::mutex mutex;
    static auto* const all =
        new std::map<std::pair<int, std::string>, Loaded>;  // outlives every flow
    const std::string own_code = generator::kernel_code(generated);
    std::unique_lock lock(mutex);
    Loaded& loaded = (*all)[{device.index(), own_code}];
    lock.unlock();  // different kernels compile side by side

    const std::scoped_lock own_lock(loaded.mutex);
    if (!loaded.launcher) {
        loaded.launcher =
            load_kernel(image_of(generator::kernel_source(generated), device),
                        generated.footprint.shared_bytes(generated.footprint.most_warps), device);
    }
    return loaded.launcher;
}

class SpecialisedExecutable final : public Executable {
public:
    SpecialisedExecutable(const Generated& generated, DType dtype, const Device& device)
        : launcher_(&launcher_of(generated, device)),
          multiprocessors_(attribute(cudaDevAttrMultiProcessorCount, device)),
          dtype_(dtype),
          shape_(generated.footprint) {
        const auto hold = [&]<class T>(const T* values, std::size_t count) {
            return static_cast<T*>(
                memory_.emplace_back(upload(values, count * sizeof(T), device)).get());
        };
        const generator::Stream& stream = generated.stream;
        pack_ = {hold(static_cast<const Word*>(nullptr), stream.words),
                 hold(stream.strips.data(), stream.strips.size()),
                 hold(stream.fragments.data(), stream.fragments.size()),
                 hold(stream.sources.data(), stream.sources.size()),
                 {},
                 std::ssize(stream.strips) * strip_width};
    }

    void pack(const Weights& weights, const Device& device) override {
        if (pack_.size == 0) return;
        const CurrentDevice current(device.index());
        pack_.weights = weights;
        launch_kernel(
            dtype_ == DType::float32 ? pack_stream_kernel<float> : pack_stream_kernel<double>,
            {ceil_div<std::int64_t>(pack_.size, warp_size), warp_size}, device, pack_);
    }

    /// Few rows get small blocks, which spreads them over the multiprocessors.
    void run(const Launch& launch, const Device& device) const override {
        if (launch.rows == 0) return;
        const CurrentDevice current(device.index());
        const std::int64_t tiles = ceil_div<std::int64_t>(launch.rows, shape_.span);
        const int warps = static_cast<int>(std::clamp<std::int64_t>(
            ceil_div(tiles, multiprocessors_), shape_.least_warps, shape_.most_warps));
        (*launcher_)(
            {std::min(ceil_div<std::int64_t>(tiles, warps), multiprocessors_ * shape_.blocks),
             warps * warp_size, static_cast<std::size_t>(shape_.shared_bytes(warps))},
            device, launch, pack_.stream);
    }

private:
    const Launcher* launcher_;
    std::int64_t multiprocessors_;
    DType dtype_;
    generator::Footprint shape_;
    std::vector<std::shared_ptr<void>> memory_;
    StreamPack pack_{};
};

}  // namespace

std::unique_ptr<Executable> load_specialised(const Emit& emit, const Usage& usage,
                                             const Device& device) {
    return std::make_unique<SpecialisedExecutable>(
        generator::generate(emit, usage,
                            {attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, device)}),
        usage.dtype, device);
}

}  // namespace flowgpu::kernels::cuda
