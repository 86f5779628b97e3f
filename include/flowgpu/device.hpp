#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct CUstream_st;  // what a cudaStream_t points to

#pragma GCC visibility push(default)
namespace flowgpu {

/// Where memory lives and how work on it is queued: the CPU with a thread count, or a GPU with a
/// stream. Work on a tensor runs on that tensor's device. CUDA work is asynchronous.
class Device {
public:
    enum class Kind : std::uint8_t { cpu, cuda };

    /// The CPU. With `threads` 0, OpenMP's setting decides; inside a parallel region it is 1.
    static Device cpu(int threads = 0);
    /// A GPU, on its default stream. Throws DeviceError if it is missing or cannot be used.
    static Device cuda(int index = 0);
    /// The first GPU that works, or else the CPU.
    static Device best();
    /// From "auto", "cpu", "cuda" or "cuda:N".
    static Device parse(std::string_view name);
    /// The CPU, then every GPU that works.
    static std::vector<Device> all();

    /// This GPU on the caller's stream, which must outlive the tensors allocated on it.
    [[nodiscard]] Device on(CUstream_st* stream) const;

    [[nodiscard]] Kind kind() const { return kind_; }
    [[nodiscard]] int index() const { return index_; }
    [[nodiscard]] int threads() const { return threads_; }
    [[nodiscard]] CUstream_st* stream() const { return stream_; }

    /// Whether both address the same memory, whatever their streams and thread counts.
    [[nodiscard]] bool shares_memory_with(const Device& other) const {
        return kind_ == other.kind_ && index_ == other.index_;
    }

    /// "cpu" or "cuda:N".
    [[nodiscard]] std::string name() const;
    /// The hardware, in words.
    [[nodiscard]] std::string description() const;
    /// Waits for the work queued on the stream. Throws DeviceError if any of it failed.
    void synchronize() const;

private:
    Kind kind_ = Kind::cpu;
    int index_ = 0;
    int threads_ = 0;
    CUstream_st* stream_ = nullptr;
};

/// What runs a flow on CUDA. The gradient of the parameters always comes from the interpreter.
enum class Kernels : std::uint8_t {
    /// What the environment variable FLOWGPU_KERNELS names. Without it, a kernel that is compiled
    /// for
    /// the flow where there can be one, and else the interpreter.
    automatic,
    /// Never the interpreter: where there can be no such kernel, a call throws DeviceError.
    specialised,
    interpreter
};

/// From "auto", "specialised" or "interpreter". Throws ArgumentError.
Kernels parse_kernels(std::string_view name);

/// Owns a stream of its own on a device. On the CPU, where calls are synchronous, it is empty.
class Stream {
public:
    explicit Stream(const Device& device);

    /// The device, on this stream.
    [[nodiscard]] const Device& device() const { return device_; }

private:
    std::shared_ptr<CUstream_st> handle_;
    Device device_;
};

}  // namespace flowgpu
#pragma GCC visibility pop
