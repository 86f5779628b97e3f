#include <limits>

#include "src/autodiff/recording.hpp"
#include "src/train/flow_matching.hpp"
#include "src/train/run.hpp"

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

void check_names(const std::vector<std::string>& names, int count) {
    if (!names.empty() && std::ssize(names) != count)
        throw ArgumentError(message(names.size(), " names were given for ", count, " columns"));
}

}  // namespace

TrainReport fit(Flow& flow, const Data& data, const TrainOptions& options) {
    const NoGrad no_grad;
    train::check_options(options);
    check_names(data.column_names, flow.features());
    check_names(data.context_names, flow.context());
    if (options.loss == TrainOptions::Loss::flow_matching)
        train::require_flow_matching(flow.model());
    const train::Dataset dataset(flow, data, options);
    flows::Model& model = flow.model();
    if (options.standardize && flow.is_fresh())
        model.standardize(model.can_standardize() ? dataset.x : flows::Scaling{}, dataset.context);
    if (!data.column_names.empty()) model.names.columns = data.column_names;
    if (!data.context_names.empty()) model.names.context = data.context_names;

    // A graph cannot be recorded on the default stream, so a copy trains on a stream of its own.
    const Stream stream(flow.device());
    FlowOptions elsewhere = model.options();
    elsewhere.device = stream.device();
    const Flow working = model.is_fused() && stream.device().stream() != flow.device().stream()
                             ? flow.to(elsewhere)
                             : flow;
    const TrainReport report =
        train::run(working, *train::make_data_objective(working, dataset, options), options);
    flow.parameters().copy_from(working.parameters());
    return report;
}

TrainReport fit(Flow& flow, const std::function<Tensor(std::int64_t step)>& loss,
                const TrainOptions& options) {
    const NoGrad no_grad;
    train::check_options(options);
    if (options.steps == 0)
        throw ArgumentError(
            "training on your own loss has no epochs, so it needs a number of steps");
    CallersObjective objective(flow, loss, options.communicator);
    return train::run(flow, objective, options);
}

}  // namespace flowgpu
