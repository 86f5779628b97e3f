#include "flowgpu/device.hpp"

#include <charconv>

#include "flowgpu/error.hpp"
#include "kernels/backend.hpp"
#include "kernels/message.hpp"

namespace flowgpu {

Device Device::cpu(int threads) {
    constexpr int most_threads = 4096;
    if (threads < 0 || threads > most_threads) {
        throw ArgumentError(
            message("the thread count must be from 0 to ", most_threads, ", not ", threads));
    }
    Device device;
    device.threads_ = threads;
    return device;
}

Device Device::cuda(int index) {
    kernels::cuda_backend().require(index);
    Device device;
    device.kind_ = Kind::cuda;
    device.index_ = index;
    return device;
}

std::vector<Device> Device::all() {
    std::vector<Device> devices{cpu()};
    int count = 1;  // until the driver says otherwise
    for (int index = 0; index < count; ++index) {
        try {
            count = kernels::cuda_backend().device_count();
            devices.push_back(cuda(index));
        } catch (const DeviceError&) {
            continue;  // no toolkit, no driver, or a card that is too old
        }
    }
    return devices;
}

Device Device::best() {
    const std::vector<Device> devices = all();
    return devices[devices.size() > 1 ? 1 : 0];
}

Device Device::parse(std::string_view name) {
    if (name == "auto") return best();
    if (name == "cpu") return cpu();
    if (name == "cuda") return cuda();
    if (name.starts_with("cuda:")) {
        const char* const end = name.data() + name.size();
        int index = 0;
        const auto [stop, error] = std::from_chars(name.data() + 5, end, index);
        if (error == std::errc{} && stop == end) return cuda(index);
    }
    throw ArgumentError(message("unknown device \"", name, "\"; use auto, cpu, cuda or cuda:N"));
}

Device Device::on(CUstream_st* stream) const {
    if (kind_ == Kind::cpu && stream != nullptr)
        throw ArgumentError("the CPU takes no CUDA stream");
    Device device = *this;
    device.stream_ = stream;
    return device;
}

std::string Device::name() const { return kind_ == Kind::cpu ? "cpu" : message("cuda:", index_); }

std::string Device::description() const { return kernels::backend_of(*this).description(*this); }

void Device::synchronize() const { kernels::backend_of(*this).synchronize(*this); }

Stream::Stream(const Device& device)
    : handle_(kernels::backend_of(device).make_stream(device)), device_(device.on(handle_.get())) {}

Kernels parse_kernels(std::string_view name) {
    if (name == "auto") return Kernels::automatic;
    if (name == "specialised" || name == "specialized") return Kernels::specialised;
    if (name == "interpreter") return Kernels::interpreter;
    throw ArgumentError(
        message("the kernels must be 'auto', 'specialised' or 'interpreter', not '", name, "'"));
}

}  // namespace flowgpu
