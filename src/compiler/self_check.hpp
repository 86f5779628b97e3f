#pragma once

// Compares a program that is loaded on a device with the same program on the CPU.

#include <optional>
#include <string>

#include "flowgpu/tensor.hpp"
#include "kernels/backend.hpp"
#include "src/compiler/builder.hpp"

namespace flowgpu::compiler {

/// What it takes to build a program again for the CPU.
struct Subject {
    kernels::Usage usage;
    Gradients gradients = Gradients::none;
    std::function<void(Builder&)> write;
    /// Writes a program that draws ordinary rows, and stores them to the arrays that `write` loads.
    /// Without it they are numbers of about 1, which may lie far from where a flow has its mass.
    std::function<void(Builder&)> write_examples;
    /// The two buffers of kernels::Weights. Undefined for a program without weights.
    Tensor parameters, extras;
};

/// The DeviceError of a device that runs, but gives wrong results.
class WrongResults : public DeviceError {
public:
    WrongResults(const Device& device, const std::string& difference);
};

/// Runs two tiles of ordinary and hard rows through an executable that was compiled under `tiling`
/// and is packed with the subject's weights. Returns one line on how its results differ from the
/// CPU's, or nothing if they agree by the rule of verdict.hpp. Waits for the device.
std::optional<std::string> find_difference(const kernels::Executable& executable,
                                           const kernels::Tiling& tiling, const Subject& subject,
                                           const Device& device);

}  // namespace flowgpu::compiler
