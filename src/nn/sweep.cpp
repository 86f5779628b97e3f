#include "src/nn/sweep.hpp"

#include <algorithm>

#include "flowgpu/error.hpp"

namespace flowgpu::nn {

using compiler::Slot;

namespace {

/// Counts, for each of some equal groups of a stage's outputs, the weights whose inputs are
/// not yet known.
class Waiting {
public:
    Waiting(const Stage& stage, int groups)
        : matrix_(&stage.matrix),
          group_(stage.matrix.outputs / groups),
          counts_(groups, stage.adds_skip ? 1 : 0) {
        for (int output = 0; output < matrix_->outputs; ++output) {
            for (int input = 0; input < matrix_->inputs; ++input)
                counts_[output / group_] += reads(output, input);
        }
    }

    void learn_input(int input) {
        for (int output = 0; output < matrix_->outputs; ++output)
            counts_[output / group_] -= reads(output, input);
    }
    void learn_skip(int unit) { --counts_[unit]; }

    /// Appends a level: the groups that have just stopped waiting.
    void release(Levels& levels) {
        for (int unit = 0; unit < std::ssize(counts_); ++unit) {
            if (counts_[unit] != 0) continue;
            levels.order.push_back(unit);
            counts_[unit] = -1;
        }
        levels.ends.push_back(static_cast<int>(levels.order.size()));
    }

private:
    [[nodiscard]] int reads(int output, int input) const {
        return matrix_->weight(output, input) != kernels::zero_source ? 1 : 0;
    }

    const Matrix* matrix_;
    int group_;
    std::vector<int> counts_;
};

std::span<const int> newest(const Levels& levels) {
    return std::span(levels.order).subspan(levels.begin(static_cast<int>(levels.ends.size()) - 1));
}

}  // namespace

Sweep::Sweep(Network network, int features, const std::vector<int>& input_features)
    : network_(std::move(network)),
      units_(network_.size()),
      outputs_per_feature_(network_.back().matrix.outputs / features) {
    const std::size_t stages = network_.size();
    std::vector<Waiting> waiting;
    for (std::size_t s = 0; s < stages; ++s)
        waiting.emplace_back(network_[s], s + 1 == stages ? features : network_[s].matrix.outputs);

    // Inputs that become known together, with those known from the start in front.
    std::vector<std::vector<int>> inputs_of(features + 1);
    for (int input = 0; input < std::ssize(input_features); ++input)
        inputs_of[std::max(input_features[input], -1) + 1].push_back(input);
    Levels& inputs = units_.front();
    inputs.order = inputs_of[0];

    while (std::ssize(features_.order) < features) {
        inputs.ends.push_back(static_cast<int>(inputs.order.size()));
        for (std::size_t s = 0; s < stages; ++s) {
            for (const int input : newest(units_[s])) waiting[s].learn_input(input);
            if (network_[s].adds_skip) {
                for (const int unit : newest(units_[s - 1])) waiting[s].learn_skip(unit);
            }
            waiting[s].release(s + 1 == stages ? features_ : units_[s + 1]);
        }
        if (newest(features_).empty())
            throw DefinitionError("its masks or adjacency make a feature depend on itself");
        for (const int feature : newest(features_)) {
            inputs.order.insert(inputs.order.end(), inputs_of[feature + 1].begin(),
                                inputs_of[feature + 1].end());
        }
    }
}

Matrix Sweep::slice(int stage, std::vector<int> rows, int begin, int end) const {
    const Matrix* whole = &network_[stage].matrix;
    const Levels* inputs = &units_[stage];
    Matrix part{static_cast<int>(rows.size()), end - begin, {}, {}, whole->trainable};
    const auto shared = std::make_shared<const std::vector<int>>(std::move(rows));
    part.weight = [=](int output, int input) {
        return whole->weight((*shared)[output], inputs->order[begin + input]);
    };
    if (whole->bias) part.bias = [=](int output) { return whole->bias((*shared)[output]); };
    return part;
}

namespace {

bool is_rectifier(Activation activation) {
    return activation == Activation::relu || activation == Activation::leaky_relu;
}

}  // namespace

Sweep::Pass::Pass(const Sweep& sweep, compiler::Builder& builder, Slot inputs, bool stepwise)
    : sweep_(&sweep),
      builder_(&builder),
      inputs_(inputs),
      ahead_(stepwise && sweep.levels() > 1 && builder.tiling().features_across_lanes &&
             !builder.recording()),
      outputs_(ahead_ ? builder.allocate(sweep.network_.back().matrix.outputs) : Slot{}),
      narrow_(builder.mixed() && sweep.network_.size() > 1),
      values_{narrow_ ? builder.allocate(sweep.inputs().ends.back()) : inputs} {
    for (std::size_t s = 0; s + 1 < sweep.network_.size(); ++s) {
        const Stage& stage = sweep.network_[s];
        const bool smooth = stage.activation != Activation::none && !is_rectifier(stage.activation);
        values_.push_back(builder.allocate(stage.matrix.outputs));
        const bool keep_sums = builder.recording() && (smooth || stage.normalize);
        sums_.push_back(keep_sums ? builder.allocate(stage.matrix.outputs) : values_.back());
    }
}

void Sweep::Pass::sum(int stage, std::vector<int> rows, int level, Slot out, Slot addend,
                      Activation rectifier) const {
    const Levels& inputs = sweep_->units_[stage];
    const bool resumes = ahead_ && level > 0;
    const int begin = resumes ? inputs.begin(level) : 0;
    const Matrix matrix = sweep_->slice(stage, std::move(rows), begin, inputs.ends[level]);
    if (matrix.outputs == 0) return;
    if (!resumes) return builder_->product(matrix, values_[stage], out, addend, rectifier);
    if (matrix.inputs > 0 || addend || rectifier != Activation::none)
        builder_->resume_product(matrix, values_[stage] + begin, out, addend, rectifier);
}

void Sweep::Pass::sum_outputs_ahead(int level) const {
    const int first = sweep_->features_.begin(level) * sweep_->outputs_per_feature_;
    std::vector<int> rows;
    for (int i = first; i < sweep_->network_.back().matrix.outputs; ++i)
        rows.push_back(sweep_->output_row(i));
    sum(static_cast<int>(sums_.size()), std::move(rows), level, outputs_ + first);
}

void Sweep::Pass::advance(int first, int last) const {
    const int known = sweep_->inputs().begin(first);
    if (narrow_)
        builder_->convert(sweep_->inputs().ends[last] - known, inputs_ + known, values_[0] + known,
                          false);
    builder_->set_narrow(narrow_);
    for (int s = 0; s < std::ssize(sums_); ++s) {
        const Stage& stage = sweep_->network_[s];
        const Levels& units = sweep_->units_[s + 1];
        const int begin = units.begin(first);
        const int count = units.ends[last] - begin;
        if (ahead_)
            sum(s, {units.order.begin() + begin + count, units.order.end()}, last,
                sums_[s] + (begin + count));
        if (count == 0) continue;
        const std::vector<int> rows(units.order.begin() + begin,
                                    units.order.begin() + begin + count);

        Slot skip;
        if (stage.adds_skip) {
            const std::vector<int>& order = sweep_->units_[s - 1].order;
            compiler::Slots slots;
            for (const int unit : rows)
                slots.push_back(values_[s - 1] +
                                static_cast<int>(std::ranges::find(order, unit) - order.begin()));
            skip = builder_->contiguous(slots);
        }
        const bool rectified = is_rectifier(stage.activation);
        const Slot out = values_[s + 1] + begin;
        Slot value = sums_[s] + begin;
        sum(s, rows, last, value, skip, rectified ? stage.activation : Activation::none);
        if (stage.activation != Activation::none && !rectified) {
            const Slot activated =
                stage.normalize && builder_->recording() ? builder_->allocate(count) : out;
            builder_->activate(stage.activation, count, value, activated);
            value = activated;
        }
        if (stage.normalize) builder_->normalize(count, value, out);
    }
    if (ahead_) sum_outputs_ahead(last);
    builder_->set_narrow(false);
}

Slot Sweep::Pass::outputs(int first, int count, int level) const {
    const int each = sweep_->outputs_per_feature_;
    const int size = count * each;
    if (size == 0) return builder_->allocate(0);
    const auto position = [&](int i) {
        return builder_->parameter_position(count, each, i / each, i % each);
    };
    // A backward pass sums over these outputs, so it takes them in the same order in every tiling.
    const bool reorder = builder_->recording() && builder_->tiling().features_across_lanes;
    const Slot out = ahead_ ? outputs_ + first * each : builder_->allocate(size);
    std::vector<int> rows(size);
    compiler::Slots places(size);
    for (int i = 0; i < size; ++i) {
        rows[reorder ? i : position(i)] = sweep_->output_row(first * each + i);
        places[position(i)] = out + i;
    }
    if (ahead_) return builder_->contiguous(places);
    const Slot result = narrow_ ? builder_->allocate(size) : out;
    builder_->set_narrow(narrow_);
    sum(static_cast<int>(sums_.size()), std::move(rows), level, result);
    builder_->set_narrow(false);
    if (narrow_) builder_->convert(size, result, out, true);
    return reorder ? builder_->contiguous(places) : out;
}

}  // namespace flowgpu::nn
