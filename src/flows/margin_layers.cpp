#include "src/flows/margin_layers.hpp"

#include <cmath>

#include "src/nn/linearized.hpp"
#include "src/transforms/conditioned.hpp"

namespace flowgpu::flows {
namespace {

using transforms::Builder;
using transforms::LayerPointer;
using transforms::Slot;
using transforms::Slots;
using transforms::State;

/// Applies a layer to draws, and lets data pass.
class OnTheWayBack final : public transforms::Layer {
public:
    explicit OnTheWayBack(LayerPointer layer) : layer_(std::move(layer)) {}

    [[nodiscard]] Slots emit(Builder& builder, const State& state, bool inverse) const override {
        return inverse ? layer_->emit(builder, {state.features, {}, {}}, false) : state.features;
    }

private:
    LayerPointer layer_;
};

/// x + step (u - 1/2) for a uniform u. The block holds the step, then -step / 2, of each column.
class Noise final : public transforms::Layer {
public:
    Noise(std::vector<int> columns, nn::Block block)
        : columns_(std::move(columns)), block_(block) {}

    [[nodiscard]] Slots emit(Builder& builder, const State& state, bool inverse) const override {
        Slots result = state.features;
        if (inverse) return result;
        const int count = static_cast<int>(columns_.size());
        const auto constants = [&](int k) {
            return nn::product(
                builder,
                {count, 0, {}, [block = block_, k](int i) { return block[2 * i + k]; }, false}, {});
        };
        Slots given;
        for (const int column : columns_) given.push_back(state.features[column]);
        const Slot noise = builder.multiply(count, builder.contiguous(builder.draw(count, false)),
                                            constants(0), constants(1));
        const Slot ones = nn::product(
            builder, {count, 0, {}, [](int) { return kernels::one_source; }, false}, {});
        const Slot out = builder.multiply(count, noise, ones, builder.contiguous(given));
        for (int i = 0; i < count; ++i) result[columns_[i]] = out + i;
        return result;
    }

private:
    std::vector<int> columns_;
    nn::Block block_;
};

/// Gives a layer the context with its curved margins undone.
class OnStraightContext final : public transforms::Layer {
public:
    OnStraightContext(LayerPointer curves, LayerPointer layer)
        : curves_(std::move(curves)), layer_(std::move(layer)) {}

    [[nodiscard]] Slots emit(Builder& builder, const State& state, bool inverse) const override {
        State straight = state;
        if (curves_ != nullptr)
            straight.context = curves_->emit(builder, {state.context, {}, {}}, true);
        return layer_->emit(builder, straight, inverse);
    }

private:
    LayerPointer curves_, layer_;
};

/// Lays out constants one after another in a block.
class Layout {
public:
    using Constants = std::vector<double>;
    /// A column's constants, or none if the layer leaves it alone.
    using Rule = std::function<Constants(const Margin&)>;

    explicit Layout(nn::Block block) : block_(block) {}

    /// The columns that the rule gives constants for, and where those start.
    std::pair<std::vector<int>, nn::Block> place(const Scaling& scaling, const Rule& rule) {
        const nn::Block start{block_.first + static_cast<std::int32_t>(values_.size()), true};
        std::vector<int> columns;
        for (int i = 0; i < std::ssize(scaling.columns); ++i) {
            const Constants own = rule(scaling.columns[i]);
            if (!own.empty()) columns.push_back(i);
            values_.insert(values_.end(), own.begin(), own.end());
        }
        return {columns, start};
    }

    /// Null if it applies to no column.
    template <class Map>
    LayerPointer layer(const Scaling& scaling, const Rule& rule) {
        const auto [columns, start] = place(scaling, rule);
        if (columns.empty()) return nullptr;
        const int count = static_cast<int>(columns.size()) * Map::parameter_count({});
        return make_conditioned(transforms::Univariate::of<Map>(),
                                nn::make_constant(
                                    count, [block = start](int i) { return block[i]; }, false),
                                {}, 0, columns);
    }

    [[nodiscard]] const Constants& values() const { return values_; }

private:
    nn::Block block_;
    Constants values_;
};

using Constants = Layout::Constants;

Constants when(bool condition, const Constants& constants) {
    return condition ? constants : Constants{};
}

Constants johnson_constants(double center, double width, const Margin& margin) {
    if (margin.width == 0) return {};
    return {center, 1 / width, margin.loc, 1 / margin.scale, -std::log(width * margin.scale)};
}

/// Subtracts slopes times the context. The product reads the context less its centers, and over its
/// widths or scales, so that a large offset costs it no digits.
LayerPointer subtraction(Layout& layout, const Scalings& scalings) {
    if (!scalings.x.has_slopes()) return nullptr;
    const std::vector<Margin>& context = scalings.context.columns;
    const int inputs = static_cast<int>(context.size());
    const auto [features, start] = layout.place(scalings.x, [&](const Margin& margin) {
        Constants row(margin.slopes.empty() ? 0 : inputs + 1);  // the weights, then the bias
        for (std::size_t k = 0; k < margin.slopes.size(); ++k) {
            const Margin& own = context[k];
            row[k] = -margin.slopes[k] * (own.width > 0 ? own.width : own.scale);
            row.back() -= margin.slopes[k] * (own.width > 0 ? own.center : own.loc);
        }
        return row;
    });
    const auto weight = [block = start, inputs](int row, int k) {
        return block[row * (inputs + 1) + k];
    };
    const nn::Matrix matrix{static_cast<int>(features.size()), inputs, weight,
                            [=](int row) { return weight(row, inputs); }, false};
    return std::make_shared<OnStraightContext>(
        layout.layer<kernels::JohnsonMargin>(
            scalings.context, [](const Margin& m) { return johnson_constants(0, 1, m); }),
        make_conditioned(transforms::Univariate::of<kernels::Additive>(), {{matrix}}, {}, inputs,
                         features));
}

/// `first` is a layer to start with, or null.
LayerPointer map_of(Layout& layout, const Scaling& scaling, const LayerPointer& first) {
    if (scaling.is_identity()) return nullptr;
    const auto with_sides = [](int sides) {
        return [sides](const Margin& m) {
            const int own = (m.bounds.has_lower() ? 1 : 0) + (m.bounds.has_upper() ? 1 : 0);
            return when(!m.angle && own == sides, m.bound_parameters());
        };
    };
    const LayerPointer rounding = layout.layer<kernels::Rounding>(scaling, [](const Margin& m) {
        return when(m.step > 0, {m.origin, m.step, m.least, m.most});
    });
    const LayerPointer straight = layout.layer<kernels::Affine>(scaling, [&](const Margin& m) {
        return when(scaling.fitted && m.width == 0, {m.loc, m.scale});
    });
    std::vector<LayerPointer> layers{
        rounding == nullptr ? nullptr : std::make_shared<OnTheWayBack>(rounding), first,
        layout.layer<kernels::OneBound>(scaling, with_sides(1)),
        layout.layer<kernels::BothBounds>(scaling, with_sides(2)),
        // A bounded angle goes onto [0, 1], and from there onto the circle.
        layout.layer<kernels::UniformBase>(
            scaling,
            [](const Margin& m) { return when(m.angle && m.bounds.any(), m.bound_parameters()); }),
        layout.layer<kernels::Affine>(scaling,
                                      [](const Margin& m) {
                                          return when(m.angle && m.bounds.any(),
                                                      {-kernels::pi, 2 * kernels::pi});
                                      }),
        straight == nullptr ? nullptr : make_inverse(straight),
        layout.layer<kernels::JohnsonMargin>(
            scaling, [](const Margin& m) { return johnson_constants(m.center, m.width, m); })};
    std::erase(layers, nullptr);
    return make_composition(layers);
}

}  // namespace

std::size_t count_margin_constants(std::size_t features, std::size_t context) {
    constexpr std::size_t each = 4 + 4 + 5 + 2;  // for rounding, bounds, a curve and noise
    return each * (features + context) + (context <= most_slopes ? features * (context + 1) : 0) +
           5 * context;
}

MarginLayers make_margin_layers(const Scalings& scalings, nn::Parameters& parameters,
                                nn::Block block) {
    Layout layout(block);
    MarginLayers layers{map_of(layout, scalings.x, subtraction(layout, scalings)),
                        map_of(layout, scalings.context, nullptr)};
    const auto [discrete, steps] = layout.place(
        scalings.x, [](const Margin& m) { return when(m.step > 0, {m.step, -m.step / 2}); });
    if (!discrete.empty()) layers.noise = std::make_shared<Noise>(discrete, steps);
    if (!layout.values().empty()) parameters.overwrite(block, layout.values());
    return layers;
}

}  // namespace flowgpu::flows
