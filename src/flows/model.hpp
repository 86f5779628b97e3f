#pragma once

#include "flowgpu/flow.hpp"
#include "src/flows/chain.hpp"
#include "src/flows/recipe.hpp"

namespace flowgpu::flows {

/// What a Flow is a handle to. Layers that can be fused are, so most flows are one chain. The
/// others are a list of segments that ends in a chain with the base.
class Model {
public:
    /// What a file holds besides the definition.
    struct Saved {
        nn::Records tensors;
        DType dtype;         ///< used unless the options name one
        bool fresh = false;  ///< they have never been trained
    };

    /// Without `saved` the flow is fresh.
    Model(FlowRecipe recipe, std::optional<Saved> saved, const FlowOptions& options);

    [[nodiscard]] const FlowRecipe& recipe() const { return recipe_; }
    [[nodiscard]] const FlowOptions& options() const { return options_; }
    [[nodiscard]] const nn::Parameters& parameters() const { return *parameters_; }
    [[nodiscard]] bool is_fresh() const { return parameters_->version() == fresh_version_; }
    /// Says that the parameters are those of a fresh flow.
    void mark_fresh() { fresh_version_ = parameters_->version(); }
    /// Whether the caller left the precision to the library.
    [[nodiscard]] bool may_widen() const { return !options_.dtype && !options_.mixed_precision; }
    [[nodiscard]] bool is_fused() const;
    [[nodiscard]] std::string kernel_names(Method method) const;
    [[nodiscard]] std::size_t prepare(Method method) const;

    [[nodiscard]] const Scalings& scalings() const { return scalings_; }
    /// No other thread may be using the flow.
    void set_scalings(const Scalings& scalings);
    /// The input of a call as the first layer sees it, for a flow whose first layer is a segment.
    [[nodiscard]] Tensor scale_input(const Call& call) const;

    /// Those before the last chain.
    [[nodiscard]] const std::vector<SegmentPointer>& segments() const { return segments_; }
    [[nodiscard]] const Chain& last_chain() const { return *last_; }
    /// The call as the segments take it, where there are any.
    [[nodiscard]] Call scale_context(Call call) const;

    /// On the tape.
    [[nodiscard]] Mapped apply(const Call& call) const;
    /// Into the caller's tensors, and off the tape. See Stage::evaluate.
    void evaluate(const Call& call, const Mapped& results, const Cotangents& cotangents = {}) const;

    /// A view of the number 1.
    [[nodiscard]] Tensor ones(const Shape& shape) const;

    Names names;

private:
    /// One of the two is set.
    struct Part {
        LayerPointer layer;
        SegmentPointer segment;
    };

    void build_layers();
    void assemble();
    /// Whether the call starts with `noisy_`.
    [[nodiscard]] bool is_noisy(const Call& call) const {
        return call.dequantize && noisy_ != nullptr;
    }
    [[nodiscard]] Mapped apply_segments(const Call& given) const;

    FlowRecipe recipe_;
    FlowOptions options_;
    std::shared_ptr<nn::Parameters> parameters_;
    std::optional<std::uint64_t> fresh_version_;
    Tensor one_;
    Scalings scalings_;
    nn::Block margin_constants_;
    Tensor lower_, upper_;  ///< of the support, if there are bounds
    std::vector<Part> parts_;
    LayerPointer base_;

    std::vector<SegmentPointer> segments_;
    std::shared_ptr<const Chain> last_;
    std::shared_ptr<const Chain> noisy_;          ///< the first chain with dequantisation, or null
    std::shared_ptr<const Chain> context_chain_;  ///< scales the context once for several segments
};

/// The program of a flow's last chain that a method runs.
Use use_of(Method method);

/// Checks the arguments of a task that takes rows.
Call map_call(const Flow& flow, Task task, const Tensor& in, const Tensor& context);

}  // namespace flowgpu::flows
