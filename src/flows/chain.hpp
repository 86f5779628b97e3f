#pragma once

#include "src/flows/program_cache.hpp"
#include "src/flows/segment.hpp"
#include "src/transforms/layer.hpp"

namespace flowgpu::flows {

/// Layers that run as one tile program.
class Chain final : public Stage {
public:
    struct Parts {
        int features = 0;
        int context = 0;
        transforms::LayerPointer transform;
        transforms::LayerPointer base;  ///< only for the tasks that need one
        bool uniform_noise = false;
        int extra_noise = 0;  ///< numbers that the base draws from, beyond one for each feature
        transforms::LayerPointer context_map;  ///< applied to the context first, or null
    };

    Chain(Parts parts, const std::shared_ptr<const nn::Parameters>& parameters,
          kernels::Usage usage);

    [[nodiscard]] std::string kernel_name(const Use& use) const override;
    [[nodiscard]] std::size_t prepare(const Use& use) const override;
    /// The code of a specialised kernel. Throws NotSpecialised.
    [[nodiscard]] kernels::generator::Generated generate(const Use& use,
                                                         const kernels::generator::Target& target,
                                                         const std::string& name) const;

private:
    void run(Task task, Gradients gradients, const kernels::Launch& launch,
             const Device& device) const override;
    void write_program(compiler::Builder& builder, Task task, bool with_ladj) const;
    /// Draws inputs of the kind that a task meets in use, whatever their support and scale.
    void write_examples(compiler::Builder& builder, Task task) const;

    Parts parts_;
    ProgramCache programs_;
};

}  // namespace flowgpu::flows
