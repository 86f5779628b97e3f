#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "kernels/backend.hpp"
#include "src/compiler/builder.hpp"
#include "src/nn/parameters.hpp"

namespace flowgpu::flows {

/// The programs of one stage. Each is compiled when it is first asked for, and packed again
/// whenever the parameters have changed. Any number of threads may ask.
class ProgramCache {
public:
    using Writer = std::function<void(compiler::Builder&, int variant)>;

    struct Entry {
        std::unique_ptr<kernels::Executable> executable;
        const char* name = nullptr;
        std::atomic<std::uint64_t> packed = 0;   ///< the version of the parameters in it
        std::atomic<std::uint64_t> settled = 0;  ///< the version that other streams can see
    };

    /// `usage` gives what all the programs have in common. For `examples`, see compiler::Subject.
    ProgramCache(const nn::Parameters& parameters, kernels::Usage usage, Writer writer,
                 Writer examples = {})
        : parameters_(&parameters),
          usage_(usage),
          writer_(std::move(writer)),
          examples_(std::move(examples)) {}

    /// Ready to run `rows` rows on the stream of `device`. Throws DeviceError if a GPU's results
    /// differ from the CPU's.
    const Entry& get(int variant, compiler::Gradients gradients, std::int64_t rows,
                     const Device& device) const;

    /// Compiles a variant for few rows and for many, and returns the workspace that they need.
    [[nodiscard]] std::size_t prepare(int variant, compiler::Gradients gradients) const;

private:
    static constexpr int variants = 5;

    const nn::Parameters* parameters_;
    kernels::Usage usage_;
    Writer writer_, examples_;
    mutable std::mutex mutex_;
    mutable std::array<Entry, variants * 3 * 2> entries_;  ///< by variant, gradients and few rows
};

}  // namespace flowgpu::flows
