#pragma once

#include "flowgpu/flow.hpp"
#include "src/flows/chain.hpp"
#include "src/flows/recipe.hpp"

namespace flowgpu::flows {

/// x = loc + scale u, where u is what the layers see. Empty if there is none.
struct Scaling {
    std::vector<double> loc, scale;
};

/// What a Flow is a handle to. Layers that can be fused are, so most flows are one chain. The
/// others are a list of segments that ends in a chain with the base.
class Model {
public:
    struct Names {
        std::vector<std::string> columns, context;
    };

    /// Without `weights` the flow is fresh.
    Model(FlowRecipe recipe, std::optional<nn::Records> weights, const FlowOptions& options);

    [[nodiscard]] const FlowRecipe& recipe() const { return recipe_; }
    [[nodiscard]] const FlowOptions& options() const { return options_; }
    [[nodiscard]] const nn::Parameters& parameters() const { return *parameters_; }
    [[nodiscard]] bool is_fresh() const {
        return !parameters_->is_loaded() && parameters_->version() == fresh_version_;
    }
    [[nodiscard]] bool is_fused() const;
    [[nodiscard]] std::string kernel_names(Method method) const;
    [[nodiscard]] std::size_t prepare(Method method) const;

    /// Whether a shift and a scale of x leave the flow able to describe the same data.
    [[nodiscard]] bool can_standardize() const;
    [[nodiscard]] bool is_standardized() const { return x_scaler_.active; }
    [[nodiscard]] Scaling scaling() const;
    /// No other thread may be using the flow.
    void standardize(const Scaling& x, const Scaling& context);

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
    /// A layer that undoes a Scaling, once it has one.
    struct Scaler {
        std::string name;
        nn::Block loc, scale;
        LayerPointer layer;
        bool active = false;
    };
    /// One of the two is set.
    struct Part {
        LayerPointer layer;
        SegmentPointer segment;
    };

    Scaler make_scaler(const std::string& name, int width);
    void build_layers();
    void assemble();
    [[nodiscard]] Mapped apply_segments(const Call& given) const;

    FlowRecipe recipe_;
    FlowOptions options_;
    std::shared_ptr<nn::Parameters> parameters_;
    std::uint64_t fresh_version_ = 0;
    Tensor one_;
    Scaler x_scaler_, context_scaler_;
    std::vector<Part> parts_;
    LayerPointer base_;

    std::vector<SegmentPointer> segments_;
    std::shared_ptr<const Chain> last_;
    std::shared_ptr<const Chain> context_chain_;  ///< scales the context once for several segments
};

/// The program of a flow's last chain that a method runs.
Use use_of(Method method);

/// Checks the arguments of a task that takes rows.
Call map_call(const Flow& flow, Task task, const Tensor& in, const Tensor& context);

}  // namespace flowgpu::flows
