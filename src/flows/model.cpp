#include "src/flows/model.hpp"

#include "kernels/message.hpp"
#include "src/core/rows.hpp"

namespace flowgpu::flows {

Model::Model(FlowRecipe recipe, std::optional<nn::Records> weights, const FlowOptions& options)
    : recipe_(std::move(recipe)), parameters_(weights ? nn::Parameters(std::move(*weights)) : nn::Parameters(options.seed)) {
    const auto [features, context_width] = recipe_.widths;
    std::vector<LayerPointer> layers;
    for (const LayerRecipe& layer : recipe_.layers) {
        layers.push_back(layer.build({&parameters_, message("transform.transforms.", layers.size()), features, context_width}));
    }
    Chain::Parts parts{features, context_width, make_composition(std::move(layers)),
                       recipe_.base.layer.build({&parameters_, "base", features, context_width}), recipe_.base.bounded, nullptr};
    parameters_.finish(options.dtype.value_or(DType::float32), options.device);
    fresh_version_ = parameters_.version();
    chain_ = std::make_unique<Chain>(std::move(parts), parameters_, options.tf32);
}

void Model::evaluate(Call& call) const {
    kernels::Launch launch{.rows = call.rows, .seed = call.seed, .first_row = call.first_row};
    launch.arrays[in] = detail::input_rows(call.in);
    launch.arrays[context] = detail::input_rows(call.context);
    launch.arrays[context].repeat = call.context_repeat;
    launch.arrays[out] = detail::output_rows("the output", call.out);
    launch.arrays[ladj] = detail::output_rows("the output", call.ladj, 0);
    chain_->run(call.task, Gradients::none, launch, (call.in.defined() ? call.in : call.out).device());
}

}  // namespace flowgpu::flows
