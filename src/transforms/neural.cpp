#include "src/transforms/neural.hpp"

#include "flowgpu/ops.hpp"
#include "kernels/message.hpp"

namespace flowgpu::transforms {
namespace {

using kernels::Activation;
using nn::product;
using nn::submatrix;

constexpr int quadrature_nodes = 32;

/// Zuko's monotonic network gives the second half of each layer -elu(-x) for its activation. With
/// the signs of those units flipped, going in and coming out, it is a plain network of elu.
Tensor flip_second_half(const Tensor& tensor, int axis) {
    const std::int64_t size = tensor.shape()[axis];
    return concatenate(
        {slice(tensor, axis, 0, (size + 1) / 2), -slice(tensor, axis, (size + 1) / 2, size)}, axis);
}

}  // namespace

NeuralBijection::NeuralBijection(const Site& site, bool integrated, int signal,
                                 const nn::NetworkOptions& options)
    : integrated_(integrated),
      networks_(site.features),
      rule_(site.parameters->fixed(gauss_legendre(quadrature_nodes))) {
    nn::Parameters& parameters = *site.parameters;
    const std::size_t hidden = options.hidden_features.size();
    std::int64_t inputs = 1 + signal;
    for (std::size_t layer = 0; layer <= hidden; ++layer) {
        const bool last = layer == hidden;
        const std::int64_t outputs = last ? 1 : options.hidden_features[layer];
        const std::string name =
            message(site.name, integrated ? ".univariate.integrand." : ".univariate.network.",
                    layer * (options.normalize ? 3 : 2));
        const double gain = last && integrated ? parameters.damping(0) : 1;
        const auto initial = [&](std::int64_t) {
            return parameters.uniform(gain / std::sqrt(static_cast<double>(inputs)));
        };
        nn::Block weight =
            parameters.trainable(name + ".weight", {site.features, outputs, inputs}, initial);
        nn::Block bias = parameters.trainable(name + ".bias", {site.features, outputs}, initial);
        if (!integrated) {
            weight =
                parameters.derived({name + ".weight"}, site.features * outputs * inputs,
                                   [layer](const std::vector<Tensor>& given) {
                                       const Tensor positive = flip_second_half(abs(given[0]), 1);
                                       return layer == 0 ? positive : flip_second_half(positive, 2);
                                   });
            bias = parameters.derived(
                {name + ".bias"}, site.features * outputs,
                [](const std::vector<Tensor>& given) { return flip_second_half(given[0], 1); });
        }
        for (std::int64_t feature = 0; feature < site.features; ++feature) {
            networks_[feature].push_back(
                {{static_cast<int>(outputs), static_cast<int>(inputs),
                  [=](int row, int column) {
                      return weight[(feature * outputs + row) * inputs + column];
                  },
                  [=](int row) { return bias[feature * outputs + row]; }},
                 last ? Activation::none : options.activation,
                 options.normalize && !last});
        }
        inputs = outputs;
    }
    constants_ = nn::NormalizationConstants::declare(parameters, networks_[0]);
}

/// One feature's network in a program. The signal's part of the first layer is computed once.
class NeuralBijection::Emission {
public:
    Emission(const NeuralBijection& owner, Builder& builder, int feature, Slot parameters)
        : owner_(&owner), builder_(&builder), network_(&owner.networks_[feature]) {
        const nn::Matrix& first = network_->front().matrix;
        nn::Matrix reads_signal = submatrix(first, 0, first.outputs, 1, first.inputs - 1);
        reads_signal.bias = first.bias;
        reads_x_ = submatrix(first, 0, first.outputs, 0, 1);
        from_signal_ = product(builder, reads_signal, parameters);
        constant_ = parameters + (first.inputs - 1);
    }

    [[nodiscard]] Slots uses() const { return {from_signal_, constant_}; }

    /// f(x) and f'(x). An integral holds x constant, since its derivative is the integrand.
    [[nodiscard]] std::pair<Slot, Slot> evaluate(Slot x) const {
        if (owner_->integrated_) return {integral(builder_->detach(x)), integrand(x)};
        const nn::Matrix& last = network_->back().matrix;
        const nn::Linearized hidden(*builder_, *network_,
                                    product(*builder_, reads_x_, x, from_signal_), true);
        const nn::Matrix column{reads_x_.outputs, 0, {}, [weight = reads_x_.weight](int row) {
                                    return weight(row, 0);
                                }};
        return {product(*builder_, last, hidden.hidden()),
                product(*builder_, submatrix(last, 0, 1, 0, last.inputs),
                        hidden.push(product(*builder_, column, {})))};
    }

    [[nodiscard]] Slot slope(Slot x) const {
        return owner_->integrated_ ? integrand(x) : evaluate(x).second;
    }

    /// See kernels::Computed.
    void apply(const Slots& computed, int sign, bool x_is_constant, Slot in, Slot out, Slot ladj,
               bool inverse) const {
        const kernels::Settings settings =
            Univariate::of<kernels::Computed>({.count = sign, .flag = x_is_constant}).settings;
        builder_->apply({settings, 1, 3,
                         [builder = builder_, computed] {
                             const Slot run = builder->allocate(3);
                             builder->gather({computed[0]},
                                             run);  // one at a time, since a slot may come twice
                             builder->gather({computed[1], computed[2]}, run + 1);
                             return run;
                         },
                         in, out, ladj, inverse});
    }

private:
    [[nodiscard]] Slot integrand(Slot x) const {
        const nn::Linearized hidden(*builder_, *network_,
                                    product(*builder_, reads_x_, x, from_signal_), false,
                                    owner_->constants_);
        const Slot slope = builder_->allocate(1);
        builder_->activate(Activation::bounded_exp, 1,
                           product(*builder_, network_->back().matrix, hidden.hidden()), slope);
        return slope;
    }

    [[nodiscard]] Slot integral(Slot x) const {
        Slot mean;
        for (int node = 0; node < quadrature_nodes; ++node) {
            // Keeping every node's units for the backward pass would outgrow the caches.
            const Slot value = builder_->checkpoint(
                [*this, x, node] {
                    return Slots{integrand(
                        product(*builder_, nn::filled(1, 1, owner_->rule_[2 * node]), x))};
                },
                true)[0];
            mean = product(*builder_, nn::filled(1, 1, owner_->rule_[2 * node + 1]), value, mean);
        }
        return builder_->multiply(1, x, mean, constant_);
    }

    const NeuralBijection* owner_;
    Builder* builder_;
    const nn::Network* network_;
    nn::Matrix reads_x_;
    Slot from_signal_, constant_;
};

void NeuralBijection::emit(Builder& builder, int feature, Slot parameters, Slot in, Slot out,
                           Slot ladj, bool inverse) const {
    if (!inverse) {
        builder.checkpoint([=, this, &builder] {
            const Emission network(*this, builder, feature, parameters);
            const auto [value, slope] = network.evaluate(in);
            network.apply({value, slope, in}, 1, integrated_, in, out, ladj, false);
            return Slots{};
        });
        return;
    }
    const Emission network(*this, builder, feature, parameters);
    const Slot root =
        builder.find_root(in, network.uses(), [&](Slot x) { return network.evaluate(x); });
    builder.checkpoint([=, &builder] {
        if (builder
                .recording()) {  // the root gets its gradient from one more evaluation, at itself
            const auto [value, slope] = network.evaluate(root);
            network.apply({value, slope, root}, 1, true, in, out, {}, true);
        } else {
            builder.gather({root}, out);
        }
        if (!ladj) return Slots{};
        const Slot slope = network.slope(out);
        network.apply({slope, slope, out}, -1, false, out, builder.allocate(1), ladj, false);
        return Slots{};
    });
}

}  // namespace flowgpu::transforms
