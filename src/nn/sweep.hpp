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
        Pass(const Sweep& sweep, compiler::Builder& builder, compiler::Slot inputs);

        /// Emits the hidden units of the levels from `first` to `last`.
        void advance(int first, int last) const;
        /// Emits the outputs of `count` sorted features, whose levels are at most `level`.
        [[nodiscard]] compiler::Slot outputs(int first, int count, int level) const;

    private:
        const Sweep* sweep_;
        compiler::Builder* builder_;
        compiler::Slot inputs_;
        bool narrow_;             ///< it runs in float32, on a copy of the inputs
        compiler::Slots values_;  ///< the input of each stage
        compiler::Slots sums_;    ///< each hidden stage's result before its activation
    };

private:
    /// Rows `rows` of a stage's matrix, over its sorted inputs up to `level`.
    [[nodiscard]] Matrix slice(int stage, std::vector<int> rows, int level) const;

    Network network_;
    std::vector<Levels> units_;  ///< the inputs of each stage
    Levels features_;
    int outputs_per_feature_;
};

}  // namespace flowgpu::nn
