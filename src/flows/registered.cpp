// Layers of the caller's own, inside a definition.

#include <cmath>

#include "src/autodiff/recording.hpp"
#include "src/flows/recipe.hpp"

namespace flowgpu::flows {
namespace {

/// A parameter that was asked for, and once the flow is built, where it lies.
struct Binding {
    std::string name;
    Shape shape;
    Initial initial;
    std::shared_ptr<const nn::Parameters> parameters;
    nn::Block block;

    [[nodiscard]] Tensor view() const {
        if (parameters == nullptr)
            throw ArgumentError(
                message("the parameter \"", name, "\" was used before its flow was built"));
        return reshape(slice(parameters->leaf(), 0, block.first, block.first + shape.size()),
                       shape);
    }
};

class Setup final : public LayerSetup {
public:
    Setup(Options& options, Widths widths) : options_(&options), widths_(widths) {}

    [[nodiscard]] int features() const override { return widths_.features; }
    [[nodiscard]] int context() const override { return widths_.context; }
    int integer(const std::string& key, int fallback) override {
        return options_->integer(key, fallback, {-2e9, 2e9});
    }
    double number(const std::string& key, double fallback) override {
        return options_->number(key, fallback, {-1e308, 1e308});
    }
    bool flag(const std::string& key, bool fallback) override {
        return options_->flag(key, fallback);
    }
    void restrict_domain() override { restricted = true; }

    Parameter parameter(const std::string& name, const Shape& shape, Initial initial) override {
        if (std::ranges::count(bindings, name, &Binding::name) > 0)
            options_->fail("", message("its parameter \"", name, "\" is declared twice"));
        return [binding = bindings.emplace_back(std::make_shared<Binding>(
                    Binding{name, shape, initial}))] { return binding->view(); };
    }

    std::vector<std::shared_ptr<Binding>> bindings;
    bool restricted = false;

private:
    Options* options_;
    Widths widths_;
};

class CallersSegment final : public Segment {
public:
    explicit CallersSegment(LazyTransform lazy) : lazy_(std::move(lazy)) {}

    /// The layer always sees (rows, features) and (rows, context).
    [[nodiscard]] Mapped apply(const Call& call) const override {
        const Shape rows{call.batch.size(), call.in.shape()[-1]};
        Tensor condition;
        if (call.context.defined()) {
            const std::int64_t width = call.context.shape()[-1];
            const std::int64_t given = call.context.size() / width;
            condition = reshape(broadcast_to(reshape(call.context, {given, 1, width}),
                                             {given, given == 0 ? 0 : rows[0] / given, width}),
                                {rows[0], width});
        }
        const AnyTransform transform = on_vectors(lazy_(condition));
        const Mapped mapped = call.task == Task::forward
                                  ? transform.call_and_ladj(reshape(call.in, rows))
                                  : transform.inv_and_ladj(reshape(call.in, rows));
        detail::require_like("the result of a registered layer", mapped.value, call.in.dtype(),
                             call.in.device());
        if (mapped.value.shape() != rows)
            throw ShapeError(message("a registered layer turned the shape ", rows, " into ",
                                     mapped.value.shape()));
        return {reshape(mapped.value, call.in.shape()), reshape(mapped.ladj, call.batch)};
    }

    [[nodiscard]] std::string kernel_name(const Use& /*use*/) const override {
        return "tensor operations";
    }
    [[nodiscard]] bool is_fused() const override { return false; }

private:
    LazyTransform lazy_;
};

}  // namespace

LayerRecipe read_registered(Options& options, Widths widths, const std::string& type,
                            const LayerFactory& factory) {
    Setup setup(options, widths);
    auto segment = std::make_shared<CallersSegment>(factory(setup));
    LayerRecipe recipe{.summary = type, .restricted = setup.restricted};
    for (const auto& binding : setup.bindings)
        recipe.parameter_count += static_cast<double>(binding->shape.size());
    recipe.build_segment = [segment, bindings = setup.bindings](const Site& site,
                                                                const SegmentSetting& setting) {
        for (const auto& binding : bindings) {
            const auto [mean, deviation] = binding->initial;
            binding->parameters = setting.parameters;
            binding->block = site.parameters->trainable(
                site.name + '.' + binding->name, binding->shape,
                [&, centre = mean, reach = std::sqrt(3) * deviation](std::int64_t) {
                    return centre + site.parameters->uniform(reach);
                });
        }
        return segment;
    };
    return recipe;
}

}  // namespace flowgpu::flows
