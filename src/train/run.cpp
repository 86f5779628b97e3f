#include "src/train/run.hpp"

#include <chrono>
#include <cmath>
#include <iomanip>

#include "src/autodiff/recording.hpp"
#include "src/io/file.hpp"

namespace flowgpu::train {
namespace {

class Stopwatch {
public:
    /// Whether that long has passed since it last said so.
    bool lap(double seconds) {
        const auto now = std::chrono::steady_clock::now();
        if (std::chrono::duration<double>(now - start_).count() < seconds) return false;
        start_ = now;
        return true;
    }

private:
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

RunState initial_state(const Flow& flow, const Objective& objective, const Plan& plan) {
    const TrainOptions& options = plan.options;
    const std::int64_t planned =
        options.steps > 0 ? options.steps : options.epochs * objective.steps_per_epoch();
    AdamOptions adam = options.optimizer;
    adam.halt_after = options.max_skipped;
    if (options.cosine && adam.cosine_steps == 0) adam.cosine_steps = planned;
    RunState state{flow, Adam({flow.parameters()}, adam), detail::copy_of(flow.parameters()),
                   plan.report};
    state.report.planned_steps = planned;
    if (options.checkpoint.empty() && options.communicator == nullptr) return state;
    const auto exactly = [](auto... values) { return message(std::setprecision(17), values...); };
    state.identity = {
        {"definition", flow.definition()},
        {"precision", name_of(flow.dtype())},
        {"data set or validation split", objective.fingerprint()},
        {"seed", exactly(options.seed)},
        {"batch size", exactly(options.batch_size)},
        {"loss", exactly(static_cast<int>(options.loss))},
        {"standardisation", exactly(plan.standardized)},
        {"learning rate or schedule", exactly(adam.learning_rate, ' ', adam.cosine_steps)},
        {"optimiser", exactly(adam.beta1, ' ', adam.beta2, ' ', adam.epsilon, ' ',
                              adam.weight_decay, ' ', adam.decoupled, ' ', adam.clip_norm)}};
    return state;
}

class Run {
public:
    Run(const Flow& flow, Objective& objective, const Plan& plan)
        : objective_(&objective),
          options_(&plan.options),
          ranks_(options_->communicator != nullptr && options_->communicator->size() > 1
                     ? options_->communicator
                     : nullptr),
          state_(initial_state(flow, objective, plan)),
          report_(state_.report),
          message_(Tensor::empty({flow.parameters().size() + 2}, flow.dtype(), flow.device())),
          gradient_(slice(message_, 0, 0, -2)),
          loss_(squeeze(slice(message_, 0, -2, -1), 0)),
          stop_votes_(slice(message_, 0, -1, message_.size())) {
        if (plan.checkpoint) plan.checkpoint->restore(state_);
        seen_ = state_.optimizer.status();
        if (ranks_ == nullptr) return;
        for (const auto& [name, value] : state_.identity) ranks_->require_same(value, name);
        ranks_->require_same(
            message(report_.steps, ' ', report_.planned_steps, ' ', options_->patience),
            "checkpoint or length of the run");
        ranks_->require_same(message(std::setprecision(17), sum(flow.parameters()).item()),
                             "starting weights");
    }

    TrainReport operator()() {
        const std::int64_t per_epoch = objective_->steps_per_epoch();
        const std::int64_t first = report_.steps;
        while (report_.steps < report_.planned_steps && !report_.interrupted &&
               !out_of_patience()) {
            if (report_.steps == first || report_.steps % per_epoch == 0)
                objective_->begin(report_.steps);
            report_.interrupted = options_->interrupt && options_->interrupt();
            step();
            ++report_.steps;
            const bool epoch_ends =
                report_.steps % per_epoch == 0 || report_.steps == report_.planned_steps;
            if (epoch_ends) end_epoch();
            if (!epoch_ends && !report_.interrupted && !since_look_.lap(0.1)) continue;
            look();
            if (report_.interrupted || since_checkpoint_.lap(options_->checkpoint_seconds)) save();
        }
        if (!report_.interrupted) check_outcome();
        report_.stopped_early = out_of_patience() && report_.steps < report_.planned_steps;
        if (report_.best_epoch > 0) state_.flow.parameters().copy_from(state_.best_parameters);
        return report_;
    }

private:
    [[nodiscard]] bool out_of_patience() const {
        return options_->patience > 0 && report_.best_epoch > 0 &&
               report_.epochs - report_.best_epoch >= options_->patience;
    }

    /// The first replayable step runs as usual, which compiles its programs. The second is
    /// recorded.
    void step() {
        const bool replayable = ranks_ == nullptr && objective_->is_replayable(report_.steps);
        if (!replayable || !std::exchange(warm_, true)) return queue_step(report_.steps);
        const Tensor parameters = state_.flow.parameters();
        if (!replay_) {
            static_cast<void>(
                parameters.mutable_bytes());  // so that packing is part of the recording
            const auto work = [this, at = report_.steps] { queue_step(at); };
            try {
                replay_ =
                    kernels::backend_of(parameters.device()).record(work, parameters.device());
            } catch (const DeviceError&) {  // a root search through cuBLAS has to ask the host
                static_cast<void>(parameters.mutable_bytes());
                replay_ = work;
            }
        }
        replay_();
        static_cast<void>(parameters.mutable_bytes());  // the host did not see the graph write
    }

    /// Ranks exchange one message a step: the gradient, the loss, and whether any wants to stop.
    void queue_step(std::int64_t step) {
        message_.fill(0);
        loss_.copy_from(objective_->differentiate(step, gradient_));
        if (ranks_ != nullptr) {
            stop_votes_.fill(report_.interrupted ? 1 : 0);
            ranks_->all_reduce(message_);
            report_.interrupted = stop_votes_.item() != 0;
        }
        state_.optimizer.step({gradient_}, loss_);
    }

    void end_epoch() {
        ++report_.epochs;
        const std::optional<double> loss = objective_->validate();
        if (!loss) return;
        validated_ = true;
        if (!std::isfinite(*loss) || (report_.best_epoch > 0 && *loss >= report_.best_loss)) return;
        report_.best_loss = *loss;
        report_.best_epoch = report_.epochs;
        state_.best_parameters.copy_from(state_.flow.parameters());
    }

    /// Waits for the device, and sees how the steps since the last look went.
    void look() {
        const AdamStatus status = state_.optimizer.status();
        report_.skipped_steps = status.skipped;
        if (status.steps > seen_.steps)
            report_.loss = (status.loss_sum - seen_.loss_sum) /
                           static_cast<double>(status.steps - seen_.steps);
        seen_ = status;
        if (status.halted || (status.steps == 0 && report_.steps == report_.planned_steps)) {
            throw TrainingError(message(
                "training stopped after ", status.steps, " good steps, because the ",
                std::isfinite(status.loss) ? "gradient" : "loss", " was not finite in ",
                std::min(status.skipped, options_->max_skipped), " steps in a row: ", cause()));
        }
        if (options_->progress) options_->progress(report_);
    }

    [[nodiscard]] std::string cause() const {
        const std::string row = objective_->diagnose();
        return row.empty() ? "try a lower learning rate, clipping, or float64" : row;
    }

    void check_outcome() const {
        if (seen_.skipped > report_.steps / 4) {
            throw TrainingError(
                message("training failed, because the loss or its gradient was not finite in ",
                        seen_.skipped, " of ", report_.steps, " steps: ", cause()));
        }
        if (validated_ && report_.best_epoch == 0)
            throw TrainingError("training failed, because no epoch had a finite validation loss: " +
                                cause());
    }

    void save() const {
        if (!options_->checkpoint.empty() && (ranks_ == nullptr || ranks_->rank() == 0))
            save_checkpoint(options_->checkpoint, state_);
    }

    Objective* objective_;
    const TrainOptions* options_;
    const Communicator* ranks_;  ///< null when alone
    RunState state_;
    TrainReport& report_;
    Tensor message_, gradient_, loss_, stop_votes_;
    AdamStatus seen_{};
    bool warm_ = false;
    bool validated_ = false;
    std::function<void()> replay_;
    Stopwatch since_look_, since_checkpoint_;
};

}  // namespace

Plan::Plan(const Flow& flow, TrainOptions given)
    : options(std::move(given)),
      standardized(flow.model().scalings().x.fitted && flow.model().recipe().is_unrestricted()) {
    constexpr std::int64_t most = std::int64_t{1} << 40U;
    if (options.batch_size < 0)
        throw ArgumentError(
            message("the batch size must not be negative, but is ", options.batch_size));
    if (options.steps < 0 || options.steps > most || options.epochs < 0 ||
        options.epochs > 1'000'000'000) {
        throw ArgumentError("the number of steps or epochs is negative, or too large");
    }
    if (options.max_skipped < 1) throw ArgumentError("max_skipped must be at least 1");
    if (options.checkpoint.empty()) return;
    if (!options.resume && std::filesystem::exists(options.checkpoint)) {
        throw FileError(options.checkpoint.string() +
                        ": an earlier run left this checkpoint; resume from it, or delete it");
    }
    const io::OutputFile probe(options.checkpoint);
    if (!std::filesystem::exists(options.checkpoint)) return;
    options = checkpoint.emplace(options.checkpoint).with_its_defaults(options);
}

TrainReport run(const Flow& flow, Objective& objective, Plan& plan) {
    Run loop(flow, objective, plan);
    plan.has_stepped = true;
    return loop();
}

}  // namespace flowgpu::train
