#include "src/transforms/conditioned.hpp"

#include <algorithm>
#include <numeric>

#include "flowgpu/error.hpp"
#include "kernels/message.hpp"
#include "src/nn/sweep.hpp"
#include "src/transforms/neural.hpp"

namespace flowgpu::transforms {
namespace {

/// For each input of the network, its position in `changed`, or -1 if it is known from the start.
std::vector<int> changed_inputs(const std::vector<int>& read, int each, int context,
                                const std::vector<int>& changed) {
    std::vector<int> positions;
    for (const int feature : read) {
        const auto found = std::ranges::lower_bound(changed, feature);
        positions.insert(positions.end(), each,
                         found != changed.end() && *found == feature
                             ? static_cast<int>(found - changed.begin())
                             : -1);
    }
    positions.insert(positions.end(), context, -1);
    return positions;
}

/// The cosine and the sine of each of `count` slots, in turn.
Slots on_circle(Builder& builder, Slot angles, int count) {
    const Slot both = builder.allocate(2 * count);
    builder.activate(kernels::Activation::cosine, count, angles, both);
    builder.activate(kernels::Activation::sine, count, angles, both + count);
    Slots slots;
    for (int i = 0; i < count; ++i) slots.insert(slots.end(), {both + i, both + (count + i)});
    return slots;
}

class ConditionedLayer final : public Layer {
public:
    ConditionedLayer(Univariate univariate, nn::Network network, const std::vector<int>& read,
                     int context, std::vector<int> changed, bool periodic)
        : univariate_(std::move(univariate)),
          changed_(std::move(changed)),
          context_(context),
          periodic_(periodic),
          sweep_(std::move(network), static_cast<int>(changed_.size()),
                 changed_inputs(read, periodic ? 2 : 1, context, changed_)) {
        std::ranges::set_difference(read, changed_, std::back_inserter(constant_));
    }

    [[nodiscard]] Slots emit(Builder& builder, const State& state, bool inverse) const override {
        return builder.checkpoint(
            [this, &builder, state, inverse] { return emit_once(builder, state, inverse); });
    }

private:
    /// The network's input buffer holds what is known from the start, and then x in the order that
    /// it is solved in. The inverse fills that part level by level.
    [[nodiscard]] Slots emit_once(Builder& builder, const State& state, bool inverse) const {
        const nn::Levels& sorted = sweep_.features();
        const int count = static_cast<int>(changed_.size());
        Slots inputs;
        for (const int feature : constant_) inputs.push_back(state.features[feature]);
        if (periodic_ && !inputs.empty())
            inputs =
                on_circle(builder, builder.contiguous(inputs), static_cast<int>(inputs.size()));
        inputs.insert(inputs.end(), state.context.begin(), state.context.begin() + context_);
        const int known = static_cast<int>(inputs.size());
        Slots given;
        for (const int feature : sorted.order) given.push_back(state.features[changed_[feature]]);

        // Unless it is turned into cosines and sines, x lies in that buffer itself.
        const bool reads_angles = periodic_ && sweep_.levels() > 1;
        const Slot buffer = builder.allocate(known + (reads_angles ? 2 : 1) * count);
        const bool in_buffer = !inverse && !reads_angles && sweep_.levels() > 1;
        const Slot in = in_buffer ? buffer + known : builder.layer_input(given);
        const Slot out = inverse && !reads_angles ? buffer + known : builder.allocate(count);
        if (!inverse && sweep_.levels() > 1)
            inputs = compiler::join(inputs, reads_angles ? on_circle(builder, in, count) : given);
        builder.gather(inputs, buffer);

        const nn::Sweep::Pass pass(sweep_, builder, buffer, inverse);
        for (int first_level = 0; first_level < sweep_.levels();) {
            const int level = inverse ? first_level : sweep_.levels() - 1;
            const int first = sorted.begin(first_level);
            pass.advance(first_level, level);
            emit_bijections(builder, pass, first, level,
                            {.in = in, .out = out, .ladj = state.ladj, .inverse = inverse});
            if (inverse && reads_angles)
                builder.gather(on_circle(builder, out + first, sorted.ends[level] - first),
                               buffer + (known + 2 * first));
            first_level = level + 1;
        }

        Slots result = state.features;
        for (int i = 0; i < count; ++i) result[changed_[sorted.order[i]]] = out + i;
        return result;
    }

    /// For the sorted features from `first` to the end of `level`, a group at a time. `whole` has
    /// the runs of all features.
    void emit_bijections(Builder& builder, const nn::Sweep::Pass& pass, int first, int level,
                         const compiler::Application& whole) const {
        const int each = univariate_.parameter_count();
        const int end = sweep_.features().ends[level];
        if (univariate_.neural != nullptr) return emit_networks(builder, pass, first, level, whole);
        const int group = std::max(builder.tiling().group_features,
                                   builder.tiling().group_slots / std::max(each, 1));
        for (int i = first; i < end; i += group) {
            const int size = std::min(group, end - i);
            builder.apply({univariate_.settings, size, each,
                           [=] { return pass.outputs(i, size, level); }, whole.in + i,
                           whole.out + i, whole.ladj + i, whole.inverse, univariate_.constants});
        }
    }

    /// The same where each feature's bijection is a network. Masks make the signals' products
    /// differ from feature to feature, so in generated code those come first, and the networks
    /// share a loop.
    void emit_networks(Builder& builder, const nn::Sweep::Pass& pass, int first, int level,
                       const compiler::Application& whole) const {
        const int each = univariate_.parameter_count();
        const int end = sweep_.features().ends[level];
        const int group = builder.tiling().generated ? std::max(1, 144 / each) : 1;
        for (int start = first; start < end; start += group) {
            const int size = std::min(group, end - start);
            const Slot signals = pass.outputs(start, size, level);
            for (int i = start; i < start + size; ++i) {
                univariate_.neural->emit(
                    builder, changed_[sweep_.features().order[i]],
                    builder.layer_input(compiler::run_of(signals + (i - start) * each, each)),
                    whole.in + i, whole.out + i, whole.ladj + i, whole.inverse);
            }
        }
    }

    Univariate univariate_;
    std::vector<int> constant_;  ///< read, and not changed
    std::vector<int> changed_;   ///< ascending
    int context_;
    bool periodic_;
    nn::Sweep sweep_;
};

nn::Mask adjacency_of(const Site& site, const Dependence& dependence) {
    const int features = site.features;
    const nn::Mask& given = dependence.adjacency;
    if (given.rows > 0) {
        return {features, features + site.context, [&](int row, int column) {
                    return row != column && (column >= given.columns || given(row, column));
                }};
    }
    const int group = kernels::ceil_div(features, std::min(dependence.passes, features));
    std::vector<double> ranks;
    for (const int rank : dependence.order)
        ranks.push_back(rank / group);  // NOLINT(bugprone-integer-division)
    site.parameters->structure(site.name + ".order",
                               {{features}, ranks, nn::Record::Kind::integer});
    return {features, features + site.context,
            [&](int row, int column) { return column >= features || ranks[row] > ranks[column]; }};
}

}  // namespace

std::vector<int> first_integers(int count) {
    std::vector<int> integers(count);
    std::iota(integers.begin(), integers.end(), 0);
    return integers;
}

LayerPointer make_conditioned(const Univariate& univariate, nn::Network network,
                              const std::vector<int>& read, int context, std::vector<int> changed,
                              bool periodic) {
    return std::make_shared<ConditionedLayer>(univariate, std::move(network), read, context,
                                              std::move(changed), periodic);
}

LayerPointer make_stored(const Univariate& univariate, int features,
                         const std::vector<nn::Block>& blocks) {
    std::vector<nn::Source> sources;
    for (int feature = 0; feature < features; ++feature) {
        for (std::size_t i = 0; i < blocks.size(); ++i) {
            const std::int64_t size = univariate.shapes[i].size();
            for (std::int64_t k = 0; k < size; ++k)
                sources.push_back(blocks[i][feature * size + k]);
        }
    }
    const int outputs = static_cast<int>(sources.size());
    const auto shared = std::make_shared<const std::vector<nn::Source>>(std::move(sources));
    const bool trainable = !blocks.empty() && !blocks.front().extra;
    return make_conditioned(
        univariate,
        nn::make_constant(
            outputs, [shared](int output) { return (*shared)[output]; }, trainable),
        {}, 0, first_integers(features));
}

LayerPointer make_elementwise(const Site& site, const Conditioning& conditioning) {
    const Univariate& univariate = conditioning.univariate;
    if (site.context > 0) {
        nn::Network network =
            nn::make_mlp(*site.parameters, site.name + ".hyper", site.context,
                         site.features * univariate.parameter_count(), conditioning.network);
        return make_conditioned(univariate, std::move(network), {}, site.context,
                                first_integers(site.features));
    }
    const double spread = site.parameters->damping(conditioning.network.output_gain);
    std::vector<nn::Block> blocks;
    for (const Shape& each : univariate.shapes) {
        Shape shape{site.features};
        for (const std::int64_t extent : each) shape.push_back(extent);
        blocks.push_back(site.parameters->trainable(
            message(site.name, ".phi.", blocks.size()), shape,
            [&](std::int64_t) { return spread * site.parameters->normal(); }));
    }
    return make_stored(univariate, site.features, blocks);
}

LayerPointer make_coupling(const Site& site, const Conditioning& conditioning,
                           const std::vector<int>& mask) {
    const std::vector<double>& constant = site.parameters->structure(
        site.name + ".mask",
        {{site.features}, {mask.begin(), mask.end()}, nn::Record::Kind::boolean});
    std::vector<int> read;
    std::vector<int> changed;
    for (int feature = 0; feature < site.features; ++feature)
        (constant[feature] != 0 ? read : changed).push_back(feature);
    if (read.empty() || changed.empty()) {
        throw DefinitionError(
            message("the tensor \"", site.name, ".mask\" must hold both zeros and ones"));
    }
    nn::Network network =
        nn::make_mlp(*site.parameters, site.name + ".hyper",
                     static_cast<int>(read.size()) * (conditioning.periodic ? 2 : 1) + site.context,
                     static_cast<int>(changed.size()) * conditioning.univariate.parameter_count(),
                     conditioning.network);
    return make_conditioned(conditioning.univariate, std::move(network), read, site.context,
                            changed, conditioning.periodic);
}

LayerPointer make_autoregressive(const Site& site, const Conditioning& conditioning,
                                 const Dependence& dependence) {
    nn::Mask adjacency = adjacency_of(site, dependence);
    if (conditioning.periodic) {
        adjacency =
            nn::Mask(adjacency.rows, adjacency.columns + site.features, [&](int row, int column) {
                return adjacency(row,
                                 column < 2 * site.features ? column / 2 : column - site.features);
            });
    }
    nn::Network network =
        nn::make_masked_mlp(*site.parameters, site.name + ".hyper", adjacency,
                            conditioning.univariate.parameter_count(), conditioning.network);
    const std::vector<int> all = first_integers(site.features);
    try {
        return make_conditioned(conditioning.univariate, std::move(network), all, site.context, all,
                                conditioning.periodic);
    } catch (const DefinitionError& error) {
        throw DefinitionError(
            message("the layer \"", site.name, "\" is not autoregressive: ", error.what()));
    }
}

}  // namespace flowgpu::transforms
