#include "src/transforms/conditioned.hpp"

#include <algorithm>
#include <numeric>

#include "flowgpu/error.hpp"
#include "kernels/message.hpp"
#include "src/nn/sweep.hpp"

namespace flowgpu::transforms {
namespace {

/// For each input of the network, its position in `changed`, or -1 if it is known from the start.
std::vector<int> changed_inputs(const std::vector<int>& read, int context, const std::vector<int>& changed) {
    std::vector<int> positions(read.size() + context, -1);
    for (std::size_t i = 0; i < read.size(); ++i) {
        const auto found = std::ranges::lower_bound(changed, read[i]);
        if (found != changed.end() && *found == read[i]) positions[i] = static_cast<int>(found - changed.begin());
    }
    return positions;
}

class ConditionedLayer final : public Layer {
public:
    ConditionedLayer(Univariate univariate, nn::Network network, std::vector<int> read, int context, std::vector<int> changed)
        : univariate_(std::move(univariate)),
          read_(std::move(read)),
          changed_(std::move(changed)),
          sweep_(std::move(network), static_cast<int>(changed_.size()), changed_inputs(read_, context, changed_)) {}

    [[nodiscard]] Slots emit(Builder& builder, const State& state, bool inverse) const override {
        return builder.checkpoint([this, &builder, state, inverse] { return emit_once(builder, state, inverse); });
    }

private:
    /// The network's input buffer holds what is known from the start, and then x in the order that
    /// it is solved in. The inverse fills that part level by level.
    [[nodiscard]] Slots emit_once(Builder& builder, const State& state, bool inverse) const {
        const nn::Levels& sorted = sweep_.features();
        const int count = static_cast<int>(changed_.size());
        const int known = sweep_.inputs().ends.front();
        Slots inputs;
        for (int i = 0; i < known; ++i) {
            const std::size_t input = sweep_.inputs().order[i];
            inputs.push_back(input < read_.size() ? state.features[read_[input]] : state.context[input - read_.size()]);
        }
        Slots given;
        for (const int feature : sorted.order) given.push_back(state.features[changed_[feature]]);

        const Slot buffer = builder.allocate(known + count);
        builder.gather(inverse ? inputs : compiler::join(inputs, given), buffer);
        const Slot in = inverse ? builder.contiguous(given) : buffer + known;
        const Slot out = inverse ? buffer + known : builder.allocate(count);

        const nn::Sweep::Pass pass(sweep_, builder, buffer);
        const int each = univariate_.parameter_count();
        const int group = std::max(builder.tiling().group_features, builder.tiling().group_slots / std::max(each, 1));
        for (int first_level = 0; first_level < sweep_.levels();) {
            const int level = inverse ? first_level : sweep_.levels() - 1;
            pass.advance(first_level, level);
            for (int first = sorted.begin(first_level); first < sorted.ends[level]; first += group) {
                const int size = std::min(group, sorted.ends[level] - first);
                builder.apply({univariate_.settings, size, each, [=] { return pass.outputs(first, size, level); },
                               in + first, out + first, state.ladj + first, inverse});
            }
            first_level = level + 1;
        }

        Slots result = state.features;
        for (int i = 0; i < count; ++i) result[changed_[sorted.order[i]]] = out + i;
        return result;
    }

    Univariate univariate_;
    std::vector<int> read_;
    std::vector<int> changed_;  ///< ascending
    nn::Sweep sweep_;
};

nn::Mask adjacency_of(const Site& site, const Dependence& dependence) {
    const int features = site.features;
    const nn::Mask& given = dependence.adjacency;
    if (given.rows > 0) {
        return {features, features + site.context,
                [&](int row, int column) { return row != column && (column >= given.columns || given(row, column)); }};
    }
    const int group = kernels::ceil_div(features, std::min(dependence.passes, features));
    std::vector<double> ranks;
    for (const int rank : dependence.order) ranks.push_back(rank / group);  // NOLINT(bugprone-integer-division)
    site.parameters->structure(site.name + ".order", {{features}, ranks, nn::Record::Kind::integer});
    return {features, features + site.context, [&](int row, int column) { return column >= features || ranks[row] > ranks[column]; }};
}

}  // namespace

std::vector<int> first_integers(int count) {
    std::vector<int> integers(count);
    std::iota(integers.begin(), integers.end(), 0);
    return integers;
}

LayerPointer make_conditioned(const Univariate& univariate, nn::Network network, std::vector<int> read, int context,
                              std::vector<int> changed) {
    return std::make_shared<ConditionedLayer>(univariate, std::move(network), std::move(read), context, std::move(changed));
}

LayerPointer make_stored(const Univariate& univariate, int features, const std::vector<nn::Block>& blocks) {
    std::vector<nn::Source> sources;
    for (int feature = 0; feature < features; ++feature) {
        for (std::size_t i = 0; i < blocks.size(); ++i) {
            const std::int64_t size = univariate.shapes[i].size();
            for (std::int64_t k = 0; k < size; ++k) sources.push_back(blocks[i][feature * size + k]);
        }
    }
    const int outputs = static_cast<int>(sources.size());
    const auto shared = std::make_shared<const std::vector<nn::Source>>(std::move(sources));
    const bool trainable = !blocks.empty() && !blocks.front().extra;
    return make_conditioned(univariate, nn::make_constant(outputs, [shared](int output) { return (*shared)[output]; }, trainable),
                            {}, 0, first_integers(features));
}

LayerPointer make_elementwise(const Site& site, const Conditioning& conditioning) {
    const Univariate& univariate = conditioning.univariate;
    if (site.context > 0) {
        nn::Network network = nn::make_mlp(*site.parameters, site.name + ".hyper", site.context,
                                           site.features * univariate.parameter_count(), conditioning.network);
        return make_conditioned(univariate, std::move(network), {}, site.context, first_integers(site.features));
    }
    std::vector<nn::Block> blocks;
    for (const Shape& each : univariate.shapes) {
        Shape shape{site.features};
        for (const std::int64_t extent : each) shape.push_back(extent);
        blocks.push_back(site.parameters->trainable(message(site.name, ".phi.", blocks.size()), shape,
                                                    [&](std::int64_t) { return site.parameters->normal(); }));
    }
    return make_stored(univariate, site.features, blocks);
}

LayerPointer make_coupling(const Site& site, const Conditioning& conditioning, const std::vector<int>& mask) {
    const std::vector<double>& constant =
        site.parameters->structure(site.name + ".mask", {{site.features}, {mask.begin(), mask.end()}, nn::Record::Kind::boolean});
    std::vector<int> read;
    std::vector<int> changed;
    for (int feature = 0; feature < site.features; ++feature) (constant[feature] != 0 ? read : changed).push_back(feature);
    if (read.empty() || changed.empty()) {
        throw DefinitionError(message("the tensor \"", site.name, ".mask\" must hold both zeros and ones"));
    }
    nn::Network network = nn::make_mlp(*site.parameters, site.name + ".hyper", static_cast<int>(read.size()) + site.context,
                                       static_cast<int>(changed.size()) * conditioning.univariate.parameter_count(),
                                       conditioning.network);
    return make_conditioned(conditioning.univariate, std::move(network), read, site.context, changed);
}

LayerPointer make_autoregressive(const Site& site, const Conditioning& conditioning, const Dependence& dependence) {
    nn::Network network = nn::make_masked_mlp(*site.parameters, site.name + ".hyper", adjacency_of(site, dependence),
                                              conditioning.univariate.parameter_count(), conditioning.network);
    const std::vector<int> all = first_integers(site.features);
    try {
        return make_conditioned(conditioning.univariate, std::move(network), all, site.context, all);
    } catch (const DefinitionError& error) {
        throw DefinitionError(message("the layer \"", site.name, "\" is not autoregressive: ", error.what()));
    }
}

}  // namespace flowgpu::transforms
