#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "kernels/backend.hpp"
#include "src/nn/parameters.hpp"
#include "src/transforms/layer.hpp"

namespace flowgpu::flows {

using compiler::Gradients;

enum class Task : std::uint8_t { forward, inverse, log_prob, sample };

/// The arrays of a launch. `ladj` holds log_prob in the tasks that have one.
enum Port : std::uint8_t { in, context, out, ladj, g_out, g_ladj, g_in, g_context };

/// Layers that run as one program, compiled for each task when it is first asked for.
class Chain {
public:
    struct Parts {
        int features = 0;
        int context = 0;
        transforms::LayerPointer transform;
        transforms::LayerPointer base;
        bool uniform_noise = false;
        transforms::LayerPointer context_map;  ///< applied to the context first, or null
    };

    Chain(Parts parts, const nn::Parameters& parameters, bool tf32) : parts_(std::move(parts)), parameters_(&parameters), tf32_(tf32) {}

    /// With gradients it computes the values too. `device` names the stream.
    void run(Task task, Gradients gradients, const kernels::Launch& launch, const Device& device) const;

    /// Which kind of kernel serves a task.
    [[nodiscard]] const char* kernel_name(Task task) const;

private:
    struct Entry {
        std::unique_ptr<kernels::Executable> executable;
        const char* name = nullptr;
        std::atomic<std::uint64_t> packed = 0;   ///< the version of the parameters in it
        std::atomic<std::uint64_t> settled = 0;  ///< the version that other streams can see
    };

    void write_program(compiler::Builder& builder, Task task) const;
    const Entry& prepare(Task task, Gradients gradients, bool few_rows, const Device& device) const;

    Parts parts_;
    const nn::Parameters* parameters_;
    bool tf32_;
    mutable std::mutex mutex_;
    mutable std::array<Entry, 24> entries_;  ///< by task, gradients and few rows
};

}  // namespace flowgpu::flows
