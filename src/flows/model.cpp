#include "src/flows/model.hpp"

#include "src/autodiff/recording.hpp"

namespace flowgpu::flows {

namespace {

/// The same for the segments before the last chain, which have no base.
Use without_base(Use use) {
    use.task =
        use.task == Task::sample || use.task == Task::inverse ? Task::inverse : Task::forward;
    return use;
}

}  // namespace

Use use_of(Method method) {
    switch (method) {
        case Method::log_prob: return {Task::log_prob};
        case Method::score: return {Task::log_prob, Gradients::inputs};
        case Method::forward: return {Task::forward};
        case Method::inverse: return {Task::inverse};
        default: return {Task::sample, Gradients::none, method == Method::sample_and_log_prob};
    }
}

Model::Model(FlowRecipe recipe, std::optional<nn::Records> weights, const FlowOptions& options)
    : recipe_(std::move(recipe)),
      options_(options),
      parameters_(weights ? std::make_shared<nn::Parameters>(std::move(*weights))
                          : std::make_shared<nn::Parameters>(options.seed)) {
    if (options_.mixed_precision && options_.dtype == DType::float32)
        throw ArgumentError("mixed precision takes and gives float64");
    one_ = Tensor::from(
        {1}, {},
        options_.mixed_precision ? DType::float64 : options_.dtype.value_or(DType::float32),
        options_.device);
    try {
        build_layers();
    } catch (const DefinitionError& error) {
        if (!parameters_->is_loaded() || recipe_.hint.empty()) throw;
        throw DefinitionError(message(error.what(), "; ", recipe_.hint));
    }
    fresh_version_ = parameters_->version();
    assemble();
}

void Model::build_layers() {
    const auto site = [&](std::string name) {
        return Site{parameters_.get(), std::move(name), recipe_.widths.features,
                    recipe_.widths.context};
    };
    for (const LayerRecipe& layer : recipe_.layers) {
        const Site here =
            site(recipe_.single_transform ? "transform"
                                          : message("transform.transforms.", parts_.size()));
        parts_.push_back(
            layer.build ? Part{layer.build(here), {}}
                        : Part{{},
                               layer.build_segment(
                                   here, {parameters_,
                                          {.tf32 = options_.tf32, .kernels = options_.kernels}})});
    }
    base_ = recipe_.base.layer.build(site("base"));
    x_scaler_ = make_scaler("standardization.x", recipe_.widths.features);
    if (recipe_.widths.context > 0)
        context_scaler_ = make_scaler("standardization.context", recipe_.widths.context);
    parameters_->finish(one_.dtype(), options_.device);
}

Model::Scaler Model::make_scaler(const std::string& name, int width) {
    Scaler scaler{.name = name, .active = parameters_->offers(name + ".loc")};
    const auto declare = [&](const char* part) {
        return scaler.active ? parameters_->constant(name + part, {width}, {})
                             : parameters_->fixed(std::vector<double>(width, 1));
    };
    scaler.loc = declare(".loc");
    scaler.scale = declare(".scale");
    scaler.layer = make_inverse(make_stored(transforms::Univariate::of<kernels::Affine>(), width,
                                            {scaler.loc, scaler.scale}));
    return scaler;
}

void Model::assemble() {
    const auto chain = [&](Chain::Parts parts) {
        return std::make_shared<Chain>(std::move(parts), parameters_,
                                       kernels::Usage{.mixed = options_.mixed_precision,
                                                      .tf32 = options_.tf32,
                                                      .kernels = options_.kernels});
    };
    const int features = recipe_.widths.features;
    const int context_width = recipe_.widths.context;
    std::vector<LayerPointer> run;
    if (x_scaler_.active) run.push_back(x_scaler_.layer);
    segments_.clear();
    for (const Part& part : parts_) {
        if (part.layer != nullptr) {
            run.push_back(part.layer);
            continue;
        }
        if (!run.empty())
            segments_.push_back(
                chain({features, context_width, make_composition(std::exchange(run, {}))}));
        segments_.push_back(part.segment);
    }
    const LayerPointer context_map = context_scaler_.active ? context_scaler_.layer : nullptr;
    last_ = chain({features, context_width, make_composition(run), base_, recipe_.base.bounded,
                   recipe_.base.extra_noise, segments_.empty() ? context_map : nullptr});
    context_chain_ = context_map != nullptr && !segments_.empty()
                         ? chain({context_width, 0, context_map})
                         : nullptr;
}

bool Model::is_fused() const { return std::ranges::all_of(segments_, &Segment::is_fused); }

std::string Model::kernel_names(Method method) const {
    const Use use = use_of(method);
    std::string text;
    for (const SegmentPointer& segment : segments_)
        text += segment->kernel_name(without_base(use)) + "; ";
    return text + last_->kernel_name(use);
}

std::size_t Model::prepare(Method method) const {
    const Use use = use_of(method);
    // Several segments are differentiated through the tape, which first evaluates them.
    std::size_t bytes =
        method == Method::score && !segments_.empty() ? prepare(Method::log_prob) : 0;
    if (context_chain_ != nullptr)
        bytes = std::max(bytes, context_chain_->prepare({Task::forward}));
    for (const SegmentPointer& segment : segments_)
        bytes = std::max(bytes, segment->prepare(without_base(use)));
    return std::max(bytes, last_->prepare(use));
}

bool Model::can_standardize() const {
    return !recipe_.base.bounded && std::ranges::none_of(recipe_.layers, &LayerRecipe::restricted);
}

Scaling Model::scaling() const {
    if (!x_scaler_.active) return {};
    return {parameters_->constants(x_scaler_.loc, recipe_.widths.features).to_vector(),
            parameters_->constants(x_scaler_.scale, recipe_.widths.features).to_vector()};
}

void Model::standardize(const Scaling& x, const Scaling& context_scaling) {
    for (const auto& [scaler, scaling] :
         {std::pair{&x_scaler_, &x}, {&context_scaler_, &context_scaling}}) {
        if (scaling->loc.empty()) continue;
        parameters_->assign(scaler->name + ".loc", scaler->loc, scaling->loc);
        parameters_->assign(scaler->name + ".scale", scaler->scale, scaling->scale);
        scaler->active = true;
    }
    assemble();
}

Tensor Model::ones(const Shape& shape) const { return detail::expanded(one_, shape); }

Mapped Model::apply(const Call& call) const {
    return segments_.empty() ? last_->apply(call) : apply_segments(call);
}

Call Model::scale_context(Call call) const {
    if (context_chain_ != nullptr) {
        const Shape rows = call.context.shape().first(call.context.rank() - 1);
        call.context = context_chain_
                           ->apply({.task = Task::forward,
                                    .batch = rows,
                                    .in = call.context,
                                    .device = call.device})
                           .value;
    }
    return call;
}

Mapped Model::apply_segments(const Call& given) const {
    const Task task = given.task;
    Call call = scale_context(given);
    const bool backward = task == Task::inverse || task == Task::sample;
    Tensor total;
    for (std::size_t step = 0; step <= segments_.size(); ++step) {
        const std::size_t index = backward ? segments_.size() - step : step;
        const bool is_last = index == segments_.size();
        call.task = is_last ? task : backward ? Task::inverse : Task::forward;
        const Mapped mapped = is_last ? last_->apply(call) : segments_[index]->apply(call);
        call.in = mapped.value;
        if (!call.wants_ladj) continue;
        if (!total.defined()) {
            total = mapped.ladj;
        } else if (task == Task::log_prob) {
            total = detail::add_log_densities(total, mapped.ladj);
        } else {
            total = task == Task::sample ? total - mapped.ladj : total + mapped.ladj;
        }
    }
    if (task == Task::log_prob) {  // as in a single chain, an infinite point has no density
        constexpr double infinity = std::numeric_limits<double>::infinity();
        total = where(equal(max(abs(given.in.detach()), -1), infinity), -infinity, total);
    }
    return {call.in, total};
}

void Model::evaluate(const Call& call, const Mapped& results, const Cotangents& cotangents) const {
    if (segments_.empty()) return last_->evaluate(call, results, cotangents);

    const bool differentiate = cotangents.g_ladj.defined();
    const GradMode mode(differentiate);
    Call recorded = call;
    recorded.wants_ladj = results.ladj.defined() || differentiate;
    if (cotangents.g_in.defined()) recorded.in = call.in.with_grad();
    const Mapped mapped = apply_segments(recorded);
    if (results.value.defined()) results.value.copy_from(mapped.value);
    if (results.ladj.defined()) results.ladj.copy_from(mapped.ladj);
    if (cotangents.g_in.defined())
        cotangents.g_in.copy_from(grad(mapped.ladj, recorded.in, {{cotangents.g_ladj}}));
    if (const Tensor& sums = cotangents.g_parameters; sums.defined()) {
        detail::map_into(sums, kernels::Function::add, sums,
                         grad(mapped.ladj, parameters_->leaf(), {{cotangents.g_ladj}}));
    }
}

}  // namespace flowgpu::flows
