#pragma once

#include "src/compiler/builder.hpp"
#include "src/nn/network.hpp"

namespace flowgpu::nn {

/// Units sorted by level. Level 0 needs only inputs that are known from the start, and level l also
/// needs features that were solved at level l - 1.
struct Levels {
    std::vector<int> order;
    std::vector<int> ends;  ///< ends[l] units have a level of at most l

    [[nodiscard]] int begin(int level) const { return level == 0 ? 0 : ends[level - 1]; }
};

/// A conditioner with its units sorted by level, which makes each of its matrices block triangular.
/// It can then be computed level by level while the features are being solved for, with every unit
/// computed once.
class Sweep {
public:
    /// The network has the same number of outputs for each of `features`. Input i is known from the
    /// start if `input_features[i]` is negative, and otherwise once that feature is solved.
    /// Throws DefinitionError if the masks let a feature depend on itself.
    Sweep(Network network, int features, const std::vector<int>& input_features);

    [[nodiscard]] int levels() const { return static_cast<int>(features_.ends.size()); }
    /// The order of the input buffer: known inputs first, then the rest as they are solved.
    [[nodiscard]] const Levels& inputs() const { return units_.front(); }
    [[nodiscard]] const Levels& features() const { return features_; }

    /// One emission of the network into a program.
    class Pass {
    public:
        /// `stepwise` promises that `advance` is called for each level in turn.
        Pass(const Sweep& sweep, compiler::Builder& builder, compiler::Slot inputs,
             bool stepwise = false);

        /// Emits the hidden units of the levels from `first` to `last`.
        void advance(int first, int last) const;
        /// Emits the outputs of `count` sorted features, whose levels are at most `level`.
        [[nodiscard]] compiler::Slot outputs(int first, int count, int level) const;

    private:
        /// The sums of some of a stage's rows, as far as the inputs up to `level` give them.
        void sum(int stage, std::vector<int> rows, int level, compiler::Slot out,
                 compiler::Slot addend = {}, Activation rectifier = Activation::none) const;
        /// Adds the inputs that are new at `level` to the sums of the outputs still to come.
        void sum_outputs_ahead(int level) const;

        const Sweep* sweep_;
        compiler::Builder* builder_;
        compiler::Slot inputs_;
        /// Each level adds its units to the sums of all later ones. In a tile of one row that fills
        /// the lanes, where a level's own few sums would be long chains of dependent additions.
        bool ahead_;
        compiler::Slot outputs_;  ///< if so, the sums of all outputs, by sorted feature
        bool narrow_;             ///< it runs in float32, on a copy of the inputs
        compiler::Slots values_;  ///< the input of each stage
        compiler::Slots sums_;    ///< each hidden stage's result before its activation
    };

private:
    /// Rows `rows` of a stage's matrix, over its sorted inputs [begin, end).
    [[nodiscard]] Matrix slice(int stage, std::vector<int> rows, int begin, int end) const;
    /// The row of the last matrix that is output i, counted over the sorted features.
    [[nodiscard]] int output_row(int i) const {
        return features_.order[i / outputs_per_feature_] * outputs_per_feature_ +
               i % outputs_per_feature_;
    }

    Network network_;
    std::vector<Levels> units_;  ///< the inputs of each stage
    Levels features_;
    int outputs_per_feature_;
};

}  // namespace flowgpu::nn
