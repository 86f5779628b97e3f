#include "src/transforms/layer.hpp"

namespace flowgpu::transforms {
namespace {

class Inverse final : public Layer {
public:
    explicit Inverse(LayerPointer layer) : layer_(std::move(layer)) {}

    [[nodiscard]] Slots emit(Builder& builder, const State& state, bool inverse) const override {
        return layer_->emit(builder, state, !inverse);
    }

private:
    LayerPointer layer_;
};

class Composition final : public Layer {
public:
    explicit Composition(std::vector<LayerPointer> layers) : layers_(std::move(layers)) {}

    [[nodiscard]] Slots emit(Builder& builder, const State& state, bool inverse) const override {
        State current = state;
        for (std::size_t i = 0; i < layers_.size(); ++i) {
            current.features =
                layers_[inverse ? layers_.size() - 1 - i : i]->emit(builder, current, inverse);
        }
        return current.features;
    }

private:
    std::vector<LayerPointer> layers_;
};

}  // namespace

LayerPointer make_inverse(LayerPointer layer) {
    return std::make_shared<Inverse>(std::move(layer));
}

LayerPointer make_composition(std::vector<LayerPointer> layers) {
    return std::make_shared<Composition>(std::move(layers));
}

}  // namespace flowgpu::transforms
