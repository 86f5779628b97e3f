#pragma once

// Parts of your own that have parameters: networks, and layers that a JSON definition can name.

#include <string>

#include "flowgpu/ops.hpp"
#include "flowgpu/structures.hpp"

#pragma GCC visibility push(default)
namespace flowgpu {

/// Gives a trainable tensor, on the tape. Call it each time the tensor is needed.
using Parameter = std::function<Tensor()>;

/// How a fresh parameter is filled: with mean + deviation times a uniform number of variance 1.
struct Initial {
    double mean = 0;
    double deviation = 0;
};

/// What the factory of a registered layer type is given: the layer's JSON object, and a place for
/// its parameters among the flow's. They are then trained, saved and loaded with the rest.
class LayerSetup {
public:
    virtual ~LayerSetup() = default;

    [[nodiscard]] virtual int features() const = 0;
    [[nodiscard]] virtual int context() const = 0;

    // Keys of the object. One that the factory does not ask for is an error.
    virtual int integer(const std::string& key, int fallback) = 0;
    virtual double number(const std::string& key, double fallback) = 0;
    virtual bool flag(const std::string& key, bool fallback) = 0;

    /// The result works once the flow is built, so call it in the lazy transform, not here.
    virtual Parameter parameter(const std::string& name, const Shape& shape, Initial initial) = 0;
    /// Says that the layer is defined on only part of the space, so data must not be standardised.
    virtual void restrict_domain() = 0;
};

using LayerFactory = std::function<LazyTransform(LayerSetup&)>;

struct MlpOptions {
    std::vector<int> hidden_features{64, 64};
    ScalarFunction activation = relu;
    // For a network that holds its own parameters:
    DType dtype = DType::float32;
    Device device;
    std::uint64_t seed = 0;
};

/// A multilayer perceptron in tensor operations. Copies share their parameters.
class Mlp {
public:
    /// With parameters of its own, for an optimiser.
    Mlp(int inputs, int outputs, const MlpOptions& options = {});
    /// With parameters among those of a flow, named as Zuko's MLP names them.
    Mlp(LayerSetup& setup, const std::string& name, int inputs, int outputs,
        const MlpOptions& options = {});

    /// From (..., inputs) to (..., outputs).
    Tensor operator()(const Tensor& x) const;
    [[nodiscard]] std::vector<Tensor> parameters() const;

private:
    using Declare =
        std::function<Parameter(const std::string& name, const Shape& shape, Initial initial)>;
    void declare_layers(int inputs, int outputs, const MlpOptions& options, const Declare& declare);

    std::vector<Parameter> parameters_;  ///< a weight and a bias for each layer
    ScalarFunction activation_;
};

}  // namespace flowgpu
#pragma GCC visibility pop
