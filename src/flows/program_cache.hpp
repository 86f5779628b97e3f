#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "kernels/generator/generator.hpp"
#include "src/compiler/loader.hpp"
#include "src/nn/parameters.hpp"

namespace flowgpu::flows {

/// The programs of one stage. Each is compiled when it is first asked for, and packed again
/// whenever the parameters have changed. Any number of threads may ask.
class ProgramCache {
public:
    using Writer = std::function<void(compiler::Builder&, int variant)>;

    struct Entry {
        std::unique_ptr<kernels::Executable> executable;
        std::string name;                        ///< what runs, and why, for people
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

    /// The code of a variant's specialised kernel. Throws NotSpecialised.
    [[nodiscard]] kernels::generator::Generated generate(int variant, compiler::Gradients gradients,
                                                         const kernels::generator::Target& target,
                                                         const std::string& name) const;

private:
    static constexpr int variants = 5;

    /// A specialised kernel serves all batches, so that a row's bits do not depend on its batch.
    struct Choices {
        std::mutex mutex;  ///< of its own, so that threads can compile different programs at once
        Entry many_rows, few_rows;
        bool tried = false;                     ///< to get a specialised kernel
        std::atomic<bool> specialised = false;  ///< it is in `many_rows`
        std::string reason;                     ///< why it is not

        Entry& entry(bool few) { return few && !specialised ? few_rows : many_rows; }
    };

    Choices& choices_of(int variant, compiler::Gradients gradients) const {
        return choices_[variant * 3 + static_cast<int>(gradients)];
    }
    [[nodiscard]] compiler::Subject subject_of(int variant, compiler::Gradients gradients,
                                               bool few_rows) const;
    /// Returns the entry, with an executable in it.
    Entry& load(Choices& choices, int variant, compiler::Gradients gradients, bool few_rows) const;

    const nn::Parameters* parameters_;
    kernels::Usage usage_;
    Writer writer_, examples_;
    mutable std::array<Choices, variants * 3> choices_;  ///< by variant and gradients
};

}  // namespace flowgpu::flows
