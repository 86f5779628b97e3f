// The C interface: training.

#include "flowgpu/callback_communicator.hpp"
#include "src/bindings/c_support.hpp"
#include "src/train/survey.hpp"

using namespace flowgpu;
using bindings::Arrays;
using bindings::guarded;
using bindings::required;

namespace {

flowgpu_training or_default(const flowgpu_training* training) {
    return training == nullptr ? flowgpu_training{} : *training;
}

AdamOptions adam_options(const flowgpu_training& training, double usual_rate) {
    return {.learning_rate = training.learning_rate != 0 ? training.learning_rate : usual_rate,
            .weight_decay = training.weight_decay,
            .clip_norm = training.clip_norm != 0 ? std::max(training.clip_norm, 0.0)
                                                 : TrainOptions{}.optimizer.clip_norm,
            .cosine_steps = std::max<std::int64_t>(training.cosine_steps, 0)};
}

}  // namespace

struct flowgpu_trainer {  // NOLINT(readability-identifier-naming)
    flowgpu_flow handle;
    Adam adam;
    CallbackCommunicator ranks;
    Tensor sums;  ///< of the gradient and the loss
    std::uint64_t steps = 0;
};

flowgpu_status flowgpu_fit(flowgpu_flow* flow, int64_t rows, const void* x, const void* context,
                           const void* weights, const flowgpu_training* training,
                           const flowgpu_call* call) {
    return guarded([&] {
        const Arrays a(flow, rows, call);
        const flowgpu_training given = or_default(training);
        const CallbackCommunicator ranks(given.ranks);
        TrainOptions options{
            .optimizer = adam_options(given, TrainOptions{}.optimizer.learning_rate),
            .cosine = given.cosine_steps >= 0,
            .seed = a.call().seed,
            .communicator = &ranks};
        if (given.epochs != 0) options.epochs = given.epochs;
        options.batch_size = given.batch_size;
        if (given.validation != 0) options.validation = std::max(given.validation, 0.0);
        fit(flow->flow,
            {a.read(x, a.input()), a.read(context, a.context()), a.read(weights, a.scalars())},
            options);
    });
}

flowgpu_status flowgpu_trainer_create(flowgpu_flow* flow, const flowgpu_training* training,
                                      flowgpu_trainer** trainer) {
    return guarded([&] {
        *required(trainer, "the place for the trainer") = nullptr;
        *trainer = new flowgpu_trainer{
            *required(flow, "the flow"),
            Adam({flow->flow.parameters()},
                 adam_options(or_default(training), AdamOptions{}.learning_rate)),
            CallbackCommunicator(or_default(training).ranks),
            Tensor::empty({flow->flow.parameters().size() + 1}, flow->flow.dtype(),
                          flow->flow.device())};
    });
}

void flowgpu_trainer_free(flowgpu_trainer* trainer) { delete trainer; }

flowgpu_status flowgpu_train_step(flowgpu_trainer* trainer, int64_t rows, const void* x,
                                  const void* context, const void* weights, double* loss,
                                  const flowgpu_call* call) {
    return guarded([&] {
        const Arrays a(&required(trainer, "the trainer")->handle, rows, call);
        const Flow flow = trainer->handle.flow.with({.seed = a.call().seed + trainer->steps,
                                                     .first_row = a.call().first_row,
                                                     .dequantize = true});
        // The step is taken on the flow's own stream, where its parameters are updated.
        const auto at_home = [&](const Tensor& tensor) {
            return tensor.defined() ? tensor.to(flow.device()) : tensor;
        };
        Data batch{at_home(a.read(x, a.input())), at_home(a.read(context, a.context())),
                   at_home(a.read(weights, a.scalars()))};
        if (!batch.weights.defined())
            batch.weights = Tensor::full({rows}, 1, flow.dtype(), flow.device());
        if (trainer->steps == 0) train::standardize_by_batch(flow, batch, trainer->ranks);
        ++trainer->steps;

        // Each row's share of all weight is found in float64, so that their scale does not matter.
        const Tensor wide = batch.weights.to(DType::float64);
        const Tensor total = sum(wide);
        trainer->ranks.all_reduce(total);
        const Tensor shares = (wide / total).to(flow.dtype());
        const Tensor& sums = trainer->sums;
        sums.fill(0);
        const Tensor gradient = slice(sums, 0, 0, -1);
        const Tensor mean_loss = squeeze(slice(sums, 0, -1, sums.size()), 0);
        const Tensor log_prob = flow.add_gradient(gradient, -shares, batch.x, batch.context);
        mean_loss.copy_from(-sum(shares * where(shares, log_prob, 0)));
        trainer->ranks.all_reduce(sums);
        trainer->adam.step({gradient}, mean_loss);
        if (loss != nullptr) *loss = mean_loss.item();
    });
}

flowgpu_status flowgpu_apply_gradient(flowgpu_trainer* trainer, const void* g_parameters) {
    return guarded([&] {
        const Arrays a(&required(trainer, "the trainer")->handle, 0, nullptr);
        const Tensor gradient =
            a.read(required(g_parameters, "the gradient"), a.parameters()).clone();
        trainer->ranks.all_reduce(gradient);
        trainer->adam.step({gradient});
    });
}
