#pragma once

#include <memory>
#include <string>

#include "src/compiler/builder.hpp"

namespace flowgpu::transforms {

using compiler::Builder;
using compiler::Slot;
using compiler::Slots;

/// What a layer works on, inside a tile program.
struct State {
    Slots features;
    Slots context;
    Slot ladj;  ///< a running sum for each feature, in no particular order; or none
};

/// An invertible map of the features that can be written into a tile program.
class Layer {
public:
    virtual ~Layer() = default;

    /// Emits the map or its inverse, adds to the ladj, and returns the new features.
    [[nodiscard]] virtual Slots emit(Builder& builder, const State& state, bool inverse) const = 0;
};

using LayerPointer = std::shared_ptr<const Layer>;

LayerPointer make_inverse(LayerPointer layer);
/// Applies the layers in order.
LayerPointer make_composition(std::vector<LayerPointer> layers);

}  // namespace flowgpu::transforms
