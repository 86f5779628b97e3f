#include <limits>

#include "src/autodiff/recording.hpp"
#include "src/flows/model_file.hpp"
#include "src/train/flow_matching.hpp"
#include "src/train/run.hpp"
#include "src/train/support.hpp"
#include "src/train/survey.hpp"
#include "src/train/yardstick.hpp"

namespace flowgpu {
namespace {

class CallersObjective final : public train::Objective {
public:
    CallersObjective(const Flow& flow, std::function<Tensor(std::int64_t)> loss,
                     const Communicator* ranks)
        : parameters_(flow.parameters()),
          loss_(std::move(loss)),
          share_(ranks == nullptr ? 1 : 1.0 / ranks->size()) {}

    [[nodiscard]] std::int64_t steps_per_epoch() const override {
        return std::numeric_limits<std::int64_t>::max();
    }
    [[nodiscard]] std::string fingerprint() const override { return "none"; }

    Tensor differentiate(std::int64_t step, const Tensor& gradient) override {
        const GradMode recording(true);
        const Tensor loss = loss_(step);
        if (loss.size() != 1 || !loss.requires_grad())
            throw ArgumentError("the loss must be a single number on the tape");
        const Tensor share = reshape(loss, {}) * share_;
        gradient.copy_from(grad(share, parameters_));
        return share.detach();
    }

private:
    Tensor parameters_;
    std::function<Tensor(std::int64_t)> loss_;
    double share_;
};

/// Remembers a flow as it was, for a run that is refused or fails.
class Undo {
public:
    explicit Undo(const Flow& flow)
        : flow_(&flow),
          parameters_(detail::copy_of(flow.parameters())),
          scalings_(flow.model().scalings()),
          names_(flow.model().names),
          fresh_(flow.is_fresh()) {}

    /// Changes the flow, and all its copies, to float64.
    void widen() {
        FlowOptions wide = flow_->model().options();
        wide.dtype = DType::float64;
        narrow_ = flows::from_archive(flows::to_archive(flow_->model()), wide);
        std::swap(flow_->model(), *narrow_);
    }

    /// Runs `body`. Another error than TrainingError keeps what the steps so far have learnt.
    template <class Body>
    TrainReport guard(const bool& has_stepped, Body body) {
        try {
            return body();
        } catch (const TrainingError&) {
            restore();
            throw;
        } catch (...) {
            if (!has_stepped) restore();
            throw;
        }
    }

private:
    void restore() {
        flows::Model& model = flow_->model();
        if (narrow_ != nullptr) std::swap(model, *narrow_);
        flow_->parameters().copy_from(parameters_);
        model.set_scalings(scalings_);
        model.names = names_;
        if (fresh_) model.mark_fresh();
    }

    const Flow* flow_;
    Tensor parameters_;
    flows::Scalings scalings_;
    flows::Names names_;
    bool fresh_;
    std::shared_ptr<flows::Model> narrow_;
};

void take_names(std::vector<std::string>& names, const std::vector<std::string>& given, int count) {
    if (given.empty()) return;
    if (std::ssize(given) != count)
        throw ArgumentError(message(given.size(), " names were given for ", count, " columns"));
    names = given;
}

/// A small table takes smaller batches, since its epochs would otherwise have too few steps.
std::int64_t usual_batch_size(std::int64_t rows) {
    return std::clamp<std::int64_t>(kernels::ceil_div<std::int64_t>(rows, 16), 32, 256);
}

/// Gives the flow the precision and the margins that the data needs, or that a checkpoint has.
std::vector<std::string> adapt(const Flow& flow, const train::Source& source,
                               const train::Plan& plan, Undo& undo) {
    flows::Model& model = flow.model();
    const train::Survey survey =
        plan.checkpoint ? train::Survey{plan.checkpoint->scalings(model),
                                        plan.checkpoint->dtype() != flow.dtype() &&
                                            model.may_widen() && flow.dtype() == DType::float32}
                        : train::survey(flow, source, model.names, plan.options.standardize);
    if (survey.widen) undo.widen();
    model.set_scalings(survey.scalings);
    std::vector<std::string> notes = flows::describe(model.scalings(), model.names);
    notes.insert(notes.begin(), survey.notes.begin(), survey.notes.end());
    return notes;
}

TrainReport fit_to_data(const Flow& flow, const Data& data, train::Plan& plan, Undo& undo) {
    TrainOptions& options = plan.options;
    flows::Model& model = flow.model();
    take_names(model.names.columns, data.column_names, flow.features());
    take_names(model.names.context, data.context_names, flow.context());
    if (flow.is_fresh())
        plan.standardized = options.standardize && model.recipe().is_unrestricted();
    const train::Source source(flow, data, "training", options.drop_missing);
    plan.report.notes = adapt(flow, source, plan, undo);

    const train::Dataset dataset(flow, source, options);
    if (!plan.checkpoint) {
        train::check_support(flow, dataset.training);
        train::check_support(flow, dataset.validation);
    }
    if (options.batch_size == 0) options.batch_size = usual_batch_size(dataset.training.size());
    plan.report.training_rows = dataset.training.size();
    plan.report.validation_rows = dataset.validation.size();
    plan.report.dropped_rows = dataset.dropped;
    if (options.loss == TrainOptions::Loss::likelihood)
        plan.report.gaussian_loss = train::gaussian_loss(dataset, model.scalings().x);

    // A graph cannot be recorded on the default stream, so a copy trains on a stream of its own.
    const Stream stream(flow.device());
    FlowOptions elsewhere = model.options();
    elsewhere.device = stream.device();
    const Flow working = model.is_fused() && stream.device().stream() != flow.device().stream()
                             ? flow.to(elsewhere)
                             : flow;
    TrainReport report =
        train::run(working, *train::make_data_objective(working, dataset, options), plan);
    flow.parameters().copy_from(working.parameters());
    return report;
}

}  // namespace

TrainReport fit(Flow& flow, const Data& data, const TrainOptions& options) {
    const NoGrad no_grad;
    train::Plan plan(flow, options);
    if (options.loss == TrainOptions::Loss::flow_matching)
        train::require_flow_matching(flow.model());
    Undo undo(flow);
    return undo.guard(plan.has_stepped, [&] { return fit_to_data(flow, data, plan, undo); });
}

TrainReport fit(Flow& flow, const std::function<Tensor(std::int64_t step)>& loss,
                const TrainOptions& options) {
    const NoGrad no_grad;
    train::Plan plan(flow, options);
    if (options.steps == 0)
        throw ArgumentError(
            "training on your own loss has no epochs, so it needs a number of steps");
    CallersObjective objective(flow, loss, options.communicator);
    return Undo(flow).guard(plan.has_stepped, [&] { return train::run(flow, objective, plan); });
}

}  // namespace flowgpu
