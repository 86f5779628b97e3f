#include <cmath>

#include "src/autodiff/recording.hpp"
#include "src/train/flow_matching.hpp"
#include "src/train/objective.hpp"
#include "src/train/yardstick.hpp"

namespace flowgpu::train {
namespace {

/// Minibatches of a table that lives on the device. So does the cursor: where the next one starts,
/// and how many rows have been seen.
class DataObjective final : public Objective {
public:
    DataObjective(Flow flow, const Dataset& dataset, const TrainOptions& options)
        : flow_(std::move(flow)),
          dataset_(&dataset),
          options_(&options),
          rows_(dataset.training.size()),
          batch_size_(std::min(options.batch_size, rows_)),
          training_(dataset.training.rows.to(flow_.device())),
          order_(Tensor::empty({rows_}, DType::float64, flow_.device())),
          cursor_(Tensor::empty({2}, DType::float64, flow_.device())) {
        if (dataset.validation.size() > 0) validation_ = dataset.validation.rows.to(flow_.device());
    }

    [[nodiscard]] std::int64_t steps_per_epoch() const override {
        return kernels::ceil_div(rows_, batch_size_);
    }

    [[nodiscard]] std::string fingerprint() const override {
        return std::to_string(dataset_->fingerprint());
    }

    void begin(std::int64_t step) override {
        shuffle(order_, kernels::Purpose::shuffle, options_->seed, step / steps_per_epoch());
        const std::int64_t position = step % steps_per_epoch() * batch_size_;
        const std::int64_t seen = step / steps_per_epoch() * rows_ + position;
        slice(cursor_, 0, 0, 1).fill(static_cast<double>(position));
        slice(cursor_, 0, 1, 2).fill(static_cast<double>(seen));
    }

    Tensor differentiate(std::int64_t step, const Tensor& gradient) override {
        const std::int64_t size = size_of_batch(step);
        const Share share(size, options_->communicator);
        const Tensor batch =
            Tensor::empty({share.count, training_.shape()[1]}, flow_.dtype(), flow_.device());
        detail::perform(
            kernels::TakeBatch{batch.mutable_bytes(), training_.bytes(), order_.data<double>(),
                               cursor_.data<double>(), share.first, batch.shape()[1],
                               1 / static_cast<double>(size), batch.size()},
            batch);
        Tensor loss = sum(weights_of(batch) * gains(batch, share.first, gradient));
        detail::map_into(cursor_, kernels::Function::add, cursor_, static_cast<double>(size));
        return loss;
    }

    [[nodiscard]] bool is_replayable(std::int64_t step) const override {
        return size_of_batch(step) == batch_size_ && flow_.model().is_fused();
    }

    [[nodiscard]] std::optional<double> validate() const override {
        if (!validation_.defined()) return std::nullopt;
        const Share share(validation_.shape()[0], options_->communicator);
        const Tensor rows = slice(validation_, 0, share.first, share.first + share.count);
        const Tensor losses = Tensor::zeros({validation_.shape()[0]}, DType::float64);
        slice(losses, 0, share.first, share.first + share.count)
            .copy_from(-gains(rows, share.first));
        if (options_->communicator != nullptr && options_->communicator->size() > 1)
            options_->communicator->all_reduce(losses);
        return capped_mean(losses.to_vector(), dataset_->validation);
    }

    [[nodiscard]] std::string diagnose() const override {
        for (const auto& [rows, table] :
             {std::pair{&training_, &dataset_->training}, {&validation_, &dataset_->validation}}) {
            if (!rows->defined()) continue;
            const std::vector<double> values = gains(*rows, 0).to_vector();
            const auto bad =
                std::ranges::find_if(values, [](double value) { return !std::isfinite(value); });
            if (bad == values.end()) continue;
            return message("row ", table->numbers[bad - values.begin()], " of the ", table->which,
                           " data has the log density ", std::isnan(*bad) ? "NaN" : "-inf");
        }
        return "";
    }

private:
    [[nodiscard]] std::int64_t size_of_batch(std::int64_t step) const {
        return std::min(batch_size_, rows_ - step % steps_per_epoch() * batch_size_);
    }

    static Tensor weights_of(const Tensor& rows) {
        return squeeze(slice(rows, 1, -1, rows.shape()[1]), 1);
    }

    /// Minus the loss of each row. With `gradient`, adds the gradient of the weighted sum to it.
    /// Random numbers are those of rows `first_row` and up, and in training, after all rows seen.
    [[nodiscard]] Tensor gains(const Tensor& rows, std::int64_t first_row,
                               const Tensor& gradient = {}) const {
        flows::Call call = flows::map_call(
            flow_.with({.seed = options_->seed, .first_row = first_row, .dequantize = true}),
            flows::Task::log_prob, slice(rows, 1, 0, flow_.features()),
            slice(rows, 1, flow_.features(), -1));
        if (gradient.defined()) call.more_rows = slice(cursor_, 0, 1, 2);
        if (options_->loss == TrainOptions::Loss::flow_matching) {
            const GradMode mode(gradient.defined());
            const Tensor gain = -flow_matching_losses(flow_.model(), call);
            if (gradient.defined())
                gradient.copy_from(grad(gain, flow_.parameters(), {{weights_of(rows)}}));
            return gain.detach();
        }
        Tensor log_prob = Tensor::empty(call.batch, flow_.dtype(), flow_.device());
        flow_.model().evaluate(
            call, {{}, log_prob},
            {.g_ladj = gradient.defined() ? weights_of(rows) : Tensor(), .g_parameters = gradient});
        return log_prob;
    }

    Flow flow_;
    const Dataset* dataset_;
    const TrainOptions* options_;
    std::int64_t rows_, batch_size_;
    Tensor training_, validation_, order_, cursor_;
};

}  // namespace

std::unique_ptr<Objective> make_data_objective(const Flow& flow, const Dataset& dataset,
                                               const TrainOptions& options) {
    return std::make_unique<DataObjective>(flow, dataset, options);
}

}  // namespace flowgpu::train
