#include "src/distributions/mixture.hpp"

#include "flowgpu/error.hpp"
#include "kernels/message.hpp"
#include "src/nn/sweep.hpp"

namespace flowgpu::distributions {
namespace {

using compiler::Slot;
using compiler::Slots;

class MixtureLayer final : public transforms::Layer {
public:
    /// To the sweep, all the parameters are those of one feature.
    MixtureLayer(const kernels::Mixture& mixture, nn::Network network, int context)
        : mixture_(mixture), sweep_(std::move(network), 1, std::vector<int>(context, -1)) {}

    [[nodiscard]] Slots emit(compiler::Builder& builder, const transforms::State& state,
                             bool inverse) const override {
        if (inverse && builder.recording()) {
            throw ArgumentError(
                "draws from a mixture cannot be differentiated, since the choice of a component is "
                "discrete");
        }
        const nn::Sweep::Pass pass(
            sweep_, builder, state.context.empty() ? Slot{} : builder.contiguous(state.context));
        pass.advance(0, 0);
        builder.set_once(state.context.empty());
        const Slot parameters = pass.outputs(0, 1, 0);
        const Slot prepared = builder.prepare_mixture(mixture_, parameters);
        builder.set_once(false);
        const Slot given = builder.contiguous(state.features);
        const Slot x = inverse ? builder.allocate(mixture_.features) : given;
        builder.mixture(mixture_, parameters, prepared, x, state.ladj, inverse ? given : Slot{});
        return compiler::run_of(x, mixture_.features);
    }

private:
    kernels::Mixture mixture_;
    nn::Sweep sweep_;
};

}  // namespace

std::vector<Shape> mixture_shapes(const kernels::Mixture& mixture) {
    std::vector<Shape> shapes{{mixture.components},
                              {mixture.components, mixture.features},
                              {mixture.covariances(), mixture.diagonals()}};
    if (mixture.full) shapes.push_back({mixture.covariances(), mixture.triangle()});
    return shapes;
}

transforms::LayerPointer make_mixture(const transforms::Site& site, const std::string& prefix,
                                      const kernels::Mixture& mixture,
                                      const nn::NetworkOptions& network) {
    nn::Parameters& parameters = *site.parameters;
    int total = 0;
    std::vector<nn::Block> blocks;
    for (const Shape& shape : mixture_shapes(mixture)) {
        total += static_cast<int>(shape.size());
        if (site.context > 0) continue;
        // Random triangles are close to singular in more than a few dimensions, so L starts as I.
        blocks.push_back(
            parameters.trainable(message(prefix, "phi.", blocks.size()), shape, [&](std::int64_t) {
                return blocks.size() == 1 ? parameters.damping(1) * parameters.normal() : 0;
            }));
    }
    // The stored tensors were declared one after another, so they form one run.
    return std::make_shared<MixtureLayer>(
        mixture,
        site.context > 0 ? nn::make_mlp(parameters, prefix + "hyper", site.context, total, network)
                         : nn::make_constant(
                               total, [first = blocks[0]](int i) { return first[i]; }, true),
        site.context);
}

}  // namespace flowgpu::distributions
