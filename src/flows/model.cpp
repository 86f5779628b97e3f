#include "src/flows/model.hpp"

#include "src/autodiff/recording.hpp"
#include "src/flows/margin_layers.hpp"
#include "src/flows/margin_records.hpp"

namespace flowgpu::flows {
namespace {

/// The same for the segments before the last chain, which have no base.
Use without_base(Use use) {
    use.task =
        use.task == Task::sample || use.task == Task::inverse ? Task::inverse : Task::forward;
    return use;
}

/// A flow on a box starts uniform, unless it could not learn from there.
nn::Parameters::Start start_of(const FlowRecipe& recipe, const FlowOptions& options) {
    using Start = nn::Parameters::Start;
    const bool on_box = recipe.base.bounded || std::ranges::all_of(recipe.bounds, [](Bounds own) {
                            return own.has_lower() && own.has_upper();
                        });
    const bool has_components = recipe.base.layer.has_components ||
                                std::ranges::any_of(recipe.layers, &LayerRecipe::has_components);
    return options.random_weights      ? Start::random
           : on_box && !has_components ? Start::flat
                                       : Start::usual;
}

/// One side of each feature's support, or undefined if there are no bounds.
Tensor edges_of(const Scaling& scaling, double Bounds::* side, const Tensor& like) {
    if (!scaling.has_bounds()) return {};
    std::vector<double> edges;
    for (const Margin& margin : scaling.columns) edges.push_back(margin.support().*side);
    return Tensor::from(edges, {std::ssize(edges)}, like.dtype(), like.device());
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

Model::Model(FlowRecipe recipe, std::optional<Saved> saved, const FlowOptions& options)
    : recipe_(std::move(recipe)), options_(options), scalings_(recipe_.unfitted_scalings()) {
    if (options_.mixed_precision && options_.dtype == DType::float32)
        throw ArgumentError("mixed precision takes and gives float64");
    if (saved) scalings_ = take_scalings(saved->tensors, scalings_);
    parameters_ = saved
                      ? std::make_shared<nn::Parameters>(std::move(saved->tensors))
                      : std::make_shared<nn::Parameters>(options.seed, start_of(recipe_, options));
    const DType dtype = options_.dtype.value_or(saved ? saved->dtype : DType::float32);
    one_ =
        Tensor::from({1}, {}, options_.mixed_precision ? DType::float64 : dtype, options_.device);
    try {
        build_layers();
    } catch (const DefinitionError& error) {
        if (!parameters_->is_loaded() || recipe_.hint.empty()) throw;
        throw DefinitionError(message(error.what(), "; ", recipe_.hint));
    }
    if (!saved || saved->fresh) mark_fresh();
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
    margin_constants_ = parameters_->fixed(std::vector<double>(
        count_margin_constants(recipe_.widths.features, recipe_.widths.context)));
    parameters_->finish(one_.dtype(), options_.device);
}

void Model::assemble() {
    const MarginLayers margins = make_margin_layers(scalings_, *parameters_, margin_constants_);
    const LayerPointer& context_map = margins.context;
    const auto chain = [&](Chain::Parts parts) {
        return std::make_shared<Chain>(std::move(parts), parameters_,
                                       kernels::Usage{.mixed = options_.mixed_precision,
                                                      .tf32 = options_.tf32,
                                                      .kernels = options_.kernels});
    };
    // The first chain of the features holds the margins, so it gets a twin with their noise.
    const auto feature_chain = [&](const Chain::Parts& parts) {
        if (segments_.empty() && margins.noise != nullptr) {
            Chain::Parts twin = parts;
            twin.transform = transforms::make_composition({margins.noise, parts.transform});
            noisy_ = chain(twin);
        }
        return chain(parts);
    };
    const int features = recipe_.widths.features;
    const int context_width = recipe_.widths.context;
    std::vector<LayerPointer> run;
    if (margins.features != nullptr) run.push_back(margins.features);
    segments_.clear();
    noisy_ = nullptr;
    lower_ = edges_of(scalings_.x, &Bounds::lower, one_);
    upper_ = edges_of(scalings_.x, &Bounds::upper, one_);
    for (const Part& part : parts_) {
        if (part.layer != nullptr) {
            run.push_back(part.layer);
            continue;
        }
        if (!run.empty())
            segments_.push_back(
                feature_chain({features, context_width, make_composition(std::exchange(run, {}))}));
        segments_.push_back(part.segment);
    }
    last_ =
        feature_chain({features, context_width, make_composition(run), base_, recipe_.base.bounded,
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

void Model::set_scalings(const Scalings& scalings) {
    Scalings rounded = rounded_to(one_.dtype(), scalings);
    if (rounded == scalings_) return;  // the compiled programs stay
    scalings_ = std::move(rounded);
    assemble();
}

Tensor Model::scale_input(const Call& call) const {
    if (scalings_.x.is_identity()) return call.in;
    return (is_noisy(call) ? noisy_->apply(call) : segments_.front()->apply(call)).value;
}

Tensor Model::ones(const Shape& shape) const { return detail::expanded(one_, shape); }

Mapped Model::apply(const Call& call) const {
    return segments_.empty() ? (is_noisy(call) ? noisy_ : last_)->apply(call)
                             : apply_segments(call);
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
        const Segment& segment = is_last ? *last_ : *segments_[index];
        const Mapped mapped =
            index == 0 && is_noisy(call) ? noisy_->apply(call) : segment.apply(call);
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
        if (lower_.defined()) {  // nor has one outside the bounds, where the first chain gives NaN
            const Tensor x = given.in.detach();
            total = where(max((x < lower_) + (x > upper_), -1), -infinity, total);
        }
    }
    return {call.in, total};
}

void Model::evaluate(const Call& call, const Mapped& results, const Cotangents& cotangents) const {
    if (segments_.empty())
        return (is_noisy(call) ? noisy_ : last_)->evaluate(call, results, cotangents);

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
