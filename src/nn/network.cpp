#include "src/nn/network.hpp"

#include <cmath>
#include <memory>

#include "kernels/message.hpp"

namespace flowgpu::nn {
namespace {

/// A layer of units: its width and, in a masked network, their classes.
struct Units {
    int count;
    MaskDesign::Classes classes;
};

class NetworkMaker {
public:
    NetworkMaker(Parameters& parameters, const NetworkOptions& options, const MaskDesign* design)
        : parameters_(&parameters), options_(&options), design_(design) {}

    /// Zuko numbers the modules of a network in sequence, and the activations count too.
    [[nodiscard]] Network make(const std::string& name, Units units, const Units& outputs) const {
        Network network;
        int module = 0;
        for (const int width : options_->hidden_features) {
            if (!options_->residual || network.empty() || width != units.count) {
                const Units next{width, design_ != nullptr ? design_->hidden(width, units.classes)
                                                           : MaskDesign::Classes{}};
                network.push_back({linear(message(name, '.', module++), units, next)});
                units = next;
            }
            if (options_->residual) {
                network.push_back(
                    {linear(message(name, '.', module, ".0"), units, units), options_->activation});
                network.push_back({.matrix = linear(message(name, '.', module, ".2"), units, units),
                                   .adds_skip = true});
            } else {
                network.back().activation = options_->activation;
            }
            network.back().normalize = options_->normalize;
            module += options_->normalize ? 2 : 1;
        }
        network.push_back({linear(message(name, '.', module), units, outputs,
                                  parameters_->damping(options_->output_gain))});
        return network;
    }

private:
    [[nodiscard]] Matrix linear(const std::string& name, const Units& from, const Units& to,
                                double gain = 1) const {
        const std::int64_t inputs = from.count;
        const auto initial = [&](std::int64_t) {
            return parameters_->uniform(gain / std::sqrt(static_cast<double>(inputs)));
        };
        const Block weight = parameters_->trainable(name + ".weight", {to.count, inputs}, initial);
        Matrix matrix{to.count,
                      from.count,
                      [=](int output, int input) { return weight[output * inputs + input]; },
                      {}};
        if (options_->bias) {
            matrix.bias = [bias = parameters_->trainable(name + ".bias", {to.count}, initial)](
                              int output) { return bias[output]; };
        }
        if (design_ != nullptr) {
            const Mask fresh = design_->between(from.classes, to.classes);
            const std::vector<double>* mask =
                &parameters_->structure(name + ".mask", {{to.count, inputs},
                                                         {fresh.cells.begin(), fresh.cells.end()},
                                                         Record::Kind::boolean});
            matrix.weight = [=](int output, int input) {
                const std::int64_t index = output * inputs + input;
                return (*mask)[index] != 0 ? weight[index] : kernels::zero_source;
            };
        }
        return matrix;
    }

    Parameters* parameters_;
    const NetworkOptions* options_;
    const MaskDesign* design_;
};

}  // namespace

double NetworkOptions::parameter_count(double inputs, double outputs) const {
    double count = 0;
    for (const double width : hidden_features) {
        count += (inputs + 1) * width + (residual ? 2 * (width + 1) * width : 0);
        inputs = width;
    }
    return count + (inputs + 1) * outputs;
}

Network make_mlp(Parameters& parameters, const std::string& name, int inputs, int outputs,
                 const NetworkOptions& options) {
    return NetworkMaker(parameters, options, nullptr).make(name, {inputs, {}}, {outputs, {}});
}

Network make_masked_mlp(Parameters& parameters, const std::string& name, const Mask& adjacency,
                        int repeat, const NetworkOptions& options) {
    const MaskDesign design(adjacency);
    return NetworkMaker(parameters, options, &design)
        .make(name, {adjacency.columns, {}}, {adjacency.rows * repeat, design.outputs(repeat)});
}

Network make_constant(int outputs, std::function<Source(int)> source, bool trainable) {
    return {Stage{{outputs, 0, {}, std::move(source), trainable}}};
}

}  // namespace flowgpu::nn
