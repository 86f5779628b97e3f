#pragma once

#include "src/flows/chain.hpp"
#include "src/flows/recipe.hpp"
#include "src/ode/solver_program.hpp"

namespace flowgpu::flows {

/// The `continuous` layer: one launch solves all rows.
class Continuous final : public Stage {
public:
    Continuous(ode::NetworkOde ode, const SegmentSetting& setting);

    [[nodiscard]] std::string kernel_name(const Use& use) const override;
    [[nodiscard]] std::size_t prepare(const Use& use) const override;

    /// The vector field by itself, for flow matching. Its forward task takes the time as one more
    /// number at the end of the context.
    [[nodiscard]] const Chain& field() const { return *field_; }
    [[nodiscard]] nn::Block times() const { return ode_->times; }

private:
    void run(Task task, Gradients gradients, const kernels::Launch& launch,
             const Device& device) const override;

    std::shared_ptr<const ode::NetworkOde> ode_;
    ProgramCache programs_;
    std::shared_ptr<const Chain> field_;
};

LayerRecipe read_continuous(Options& options, Widths widths);

}  // namespace flowgpu::flows
