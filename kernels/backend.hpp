#pragma once

// The one interface through which src/ reaches a device.

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "flowgpu/device.hpp"
#include "flowgpu/dtype.hpp"
#include "flowgpu/error.hpp"
#include "kernels/array/jobs.hpp"
#include "kernels/fused/launch.hpp"

namespace flowgpu::kernels {

/// A program loaded on a device. Many threads may run it at once, but not while it is packed.
class Executable {
public:
    virtual ~Executable() = default;

    /// Copies the weights into the order that the kernels read them in.
    virtual void pack(const Weights& weights, const Device& device) = 0;
    /// Throws ArgumentError if the launch has a workspace that is too small.
    virtual void run(const Launch& launch, const Device& device) const = 0;
    /// Enough for any launch without gradients of the parameters.
    [[nodiscard]] virtual std::size_t workspace_bytes(const Device& /*device*/) const { return 0; }
};

/// What a program will be used for, as far as that bears on its tiling.
struct Usage {
    DType dtype = DType::float32;
    bool gradients = false;
    bool few_rows = false;  ///< at most Backend::few_rows()
    bool foldable = false;  ///< the program can be written for any Tiling::fold
    bool solves = false;    ///< it has a Solver
    bool mixed = false;     ///< a float64 program whose networks run in float32
    bool tf32 = false;      ///< products may round their operands to 10 bits
    Kernels kernels = Kernels::automatic;
};

/// Writes a program for a tiling that any program fits.
using Emit = std::function<Program(const Tiling&)>;

/// Says why a program cannot have a kernel of its own.
class NotSpecialised : public DeviceError {
public:
    using DeviceError::DeviceError;
};

class Backend {
public:
    virtual ~Backend() = default;

    /// Throws DeviceError unless device `index` can run our kernels.
    virtual void require(int index) const = 0;
    [[nodiscard]] virtual int device_count() const = 0;
    [[nodiscard]] virtual std::string description(const Device& device) const = 0;

    [[nodiscard]] virtual std::shared_ptr<CUstream_st> make_stream(const Device& device) const = 0;
    virtual void synchronize(const Device& device) const = 0;

    /// Memory that is allocated, and later freed, in the order of the device's stream.
    [[nodiscard]] virtual std::shared_ptr<void> allocate(std::size_t bytes,
                                                         const Device& device) const = 0;
    /// Whether kernels can use this memory as it is.
    [[nodiscard]] virtual bool owns(const void* pointer) const = 0;
    /// Queues a copy between any two of the host and this back end's devices.
    virtual void copy(void* to, const void* from, std::size_t bytes,
                      const Device& device) const = 0;

    virtual void perform(const Job& job, DType dtype, const Device& device) const = 0;

    /// Returns a function that queues again what `work` queues, which is not run now. On CUDA it is
    /// a graph, so `work` must not wait for the device, and the stream must not be the default one.
    [[nodiscard]] virtual std::function<void()> record(const std::function<void()>& work,
                                                       const Device& device) const = 0;
    /// The seconds that the device takes over what `work` queues.
    [[nodiscard]] virtual double time(const std::function<void()>& work,
                                      const Device& device) const = 0;

    /// Up to how many rows a launch is better served by the tilings for few rows. It `trains` if it
    /// gives the gradient of the parameters.
    [[nodiscard]] virtual int few_rows(bool trains, const Device& device) const = 0;
    /// The ways to tile a program, best first. The last fits any program.
    [[nodiscard]] virtual std::vector<Tiling> tilings(const Usage& usage,
                                                      const Device& device) const = 0;
    [[nodiscard]] virtual std::unique_ptr<Executable> load(Program program, const Usage& usage,
                                                           const Device& device) const = 0;
    /// The program as a kernel of its own, for any number of rows, but without gradients of the
    /// parameters. Throws NotSpecialised.
    [[nodiscard]] virtual std::unique_ptr<Executable> specialise(const Emit& /*emit*/,
                                                                 const Usage& /*usage*/,
                                                                 const Device& /*device*/) const {
        throw NotSpecialised("this device has no specialised kernels");
    }
};

inline constexpr std::size_t workspace_alignment = 256;

/// `bytes` of a launch's workspace, aligned, or null if it has none.
inline std::byte* callers_workspace(const Launch& launch, std::size_t bytes) {
    void* start = launch.workspace;
    std::size_t left = launch.workspace_bytes;
    if (start == nullptr || std::align(workspace_alignment, bytes, start, left) != nullptr)
        return static_cast<std::byte*>(start);
    throw ArgumentError("the workspace has " + std::to_string(launch.workspace_bytes) +
                        " bytes, but this call needs " +
                        std::to_string(bytes + workspace_alignment));
}

const Backend& cpu_backend();
/// Throws DeviceError in a build without CUDA.
const Backend& cuda_backend();

inline const Backend& backend_of(const Device& device) {
    return device.kind() == Device::Kind::cpu ? cpu_backend() : cuda_backend();
}

}  // namespace flowgpu::kernels
