// The C interface: training.

#include "flowgpu/callback_communicator.hpp"
#include "src/bindings/c_support.hpp"

using namespace flowgpu;
using bindings::Arrays;
using bindings::guarded;
using bindings::required;

namespace {

flowgpu_training or_default(const flowgpu_training* training) {
    return training == nullptr ? flowgpu_training{} : *training;
}

AdamOptions adam_options(const flowgpu_training& training) {
    AdamOptions options{.weight_decay = training.weight_decay,
                        .clip_norm = training.clip_norm,
                        .cosine_steps = training.cosine_steps};
    if (training.learning_rate != 0) options.learning_rate = training.learning_rate;
    return options;
}

}  // namespace

struct flowgpu_trainer {  // NOLINT(readability-identifier-naming)
    flowgpu_flow handle;
    Adam adam;
    CallbackCommunicator ranks;
    Tensor sums;  ///< of the gradient, the loss and the weights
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
            .optimizer = adam_options(given), .seed = a.call().seed, .communicator = &ranks};
        if (given.epochs != 0) options.epochs = given.epochs;
        if (given.batch_size != 0) options.batch_size = given.batch_size;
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
        *trainer =
            new flowgpu_trainer{*required(flow, "the flow"),
                                Adam({flow->flow.parameters()}, adam_options(or_default(training))),
                                CallbackCommunicator(or_default(training).ranks),
                                Tensor::empty({flow->flow.parameters().size() + 2},
                                              flow->flow.dtype(), flow->flow.device())};
    });
}

void flowgpu_trainer_free(flowgpu_trainer* trainer) { delete trainer; }

flowgpu_status flowgpu_train_step(flowgpu_trainer* trainer, int64_t rows, const void* x,
                                  const void* context, const void* weights, double* loss,
                                  const flowgpu_call* call) {
    return guarded([&] {
        const Arrays a(&required(trainer, "the trainer")->handle, rows, call);
        const Flow flow =
            trainer->handle.flow.with({a.call().seed + trainer->steps++, a.call().first_row});
        // The step is taken on the flow's own stream, where its parameters are updated.
        const auto at_home = [&](const Tensor& tensor) {
            return tensor.defined() ? tensor.to(flow.device()) : tensor;
        };
        const Tensor given = at_home(a.read(weights, a.scalars()));
        const Tensor counts =
            given.defined() ? given : Tensor::full({rows}, 1, flow.dtype(), flow.device());
        const Tensor& sums = trainer->sums;
        sums.fill(0);
        const Tensor gradient = slice(sums, 0, 0, -2);
        const Tensor log_prob = flow.add_gradient(gradient, -counts, at_home(a.read(x, a.input())),
                                                  at_home(a.read(context, a.context())));
        slice(sums, 0, -2, sums.size())
            .copy_from(stack({-sum(counts * where(counts, log_prob, 0)), sum(counts)}));
        trainer->ranks.all_reduce(sums);

        const Tensor means = sums / slice(sums, 0, -1, sums.size());
        trainer->adam.step({slice(means, 0, 0, -2)}, slice(means, 0, -2, -1));
        if (loss != nullptr) *loss = slice(means, 0, -2, -1).item();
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
