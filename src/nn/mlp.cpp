#include <cmath>

#include "flowgpu/custom.hpp"
#include "src/autodiff/recording.hpp"

namespace flowgpu {

Mlp::Mlp(int inputs, int outputs, const MlpOptions& options) {
    std::int64_t drawn = 0;
    declare_layers(
        inputs, outputs, options, [&](const std::string&, const Shape& shape, Initial initial) {
            const Tensor uniform = Tensor::empty({shape.size()}, options.dtype, options.device);
            detail::randomize(uniform, kernels::Noise::uniform, kernels::Purpose::initial_weights,
                              options.seed, drawn);
            drawn += shape.size();
            return [leaf = reshape((uniform - 0.5) * (std::sqrt(12) * initial.deviation), shape)
                               .with_grad()] { return leaf; };
        });
}

Mlp::Mlp(LayerSetup& setup, const std::string& name, int inputs, int outputs,
         const MlpOptions& options) {
    declare_layers(inputs, outputs, options,
                   [&](const std::string& part, const Shape& shape, Initial initial) {
                       return setup.parameter(name + '.' + part, shape, initial);
                   });
}

void Mlp::declare_layers(int inputs, int outputs, const MlpOptions& options,
                         const Declare& declare) {
    activation_ = options.activation;
    std::vector<int> widths = options.hidden_features;
    widths.push_back(outputs);
    for (const int width : widths) {
        if (inputs < 1 || width < 1)
            throw ArgumentError("every layer of a network needs at least one unit");
        const Initial initial{0, 1 / std::sqrt(3.0 * inputs)};
        const std::size_t module = parameters_.size();
        parameters_.push_back(declare(message(module, ".weight"), {width, inputs}, initial));
        parameters_.push_back(declare(message(module, ".bias"), {width}, initial));
        inputs = width;
    }
}

Tensor Mlp::operator()(const Tensor& x) const {
    Tensor units = x;
    for (std::size_t i = 0; i < parameters_.size(); i += 2) {
        units = matmul(i == 0 ? units : activation_(units), transpose(parameters_[i]())) +
                parameters_[i + 1]();
    }
    return units;
}

std::vector<Tensor> Mlp::parameters() const {
    std::vector<Tensor> tensors;
    tensors.reserve(parameters_.size());
    for (const Parameter& parameter : parameters_) tensors.push_back(parameter());
    return tensors;
}

}  // namespace flowgpu
