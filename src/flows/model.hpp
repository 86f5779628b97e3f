#pragma once

#include "flowgpu/flow.hpp"
#include "src/flows/chain.hpp"
#include "src/flows/recipe.hpp"

namespace flowgpu::flows {

/// One evaluation. The tensors have been checked, and undefined ones are skipped.
struct Call {
    Task task;
    std::int64_t rows = 0;
    Tensor in, context;
    std::int64_t context_repeat = 1;  ///< how many rows each row of the context serves
    Tensor out, ladj;
    std::uint64_t seed = 0;
    std::int64_t first_row = 0;
};

/// What a Flow is a handle to.
class Model {
public:
    /// Without `weights` the flow is fresh.
    Model(FlowRecipe recipe, std::optional<nn::Records> weights, const FlowOptions& options);

    [[nodiscard]] const FlowRecipe& recipe() const { return recipe_; }
    [[nodiscard]] const nn::Parameters& parameters() const { return parameters_; }
    [[nodiscard]] const Chain& chain() const { return *chain_; }
    [[nodiscard]] bool is_fresh() const { return !parameters_.is_loaded() && parameters_.version() == fresh_version_; }

    void evaluate(Call& call) const;

private:
    FlowRecipe recipe_;
    nn::Parameters parameters_;
    std::uint64_t fresh_version_ = 0;
    std::unique_ptr<Chain> chain_;
};

}  // namespace flowgpu::flows
