#include <numbers>

#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

ON_EVERY_BACKEND(Fit);

const std::string tiny =
    R"({"type": "MAF", "features": 2, "transforms": 1, "hidden_features": []})";

TEST_P(Fit, LearnsAConditionalGaussianInTheDatasOwnUnits) {
    const int rows = emulated() ? 500 : 4000;
    const Tensor context = 50 + 10 * random({rows, 1}, 1);
    const Tensor first = 1000 + 0.5 * context + 5 * random({rows, 1}, 2);
    const Tensor x = concatenate({first, 0.002 * first + 0.02 * random({rows, 1}, 3)});
    Flow flow = make_flow(
        R"({"type": "MAF", "features": 2, "context": 1, "transforms": 1, "hidden_features": []})");
    const TrainReport report = fit(flow, {x, context},
                                   {.steps = 400,
                                    .batch_size = 64,
                                    .optimizer = {.learning_rate = 0.05},
                                    .cosine = true,
                                    .patience = 0});
    EXPECT_EQ(report.steps, 400);

    const Scratch scratch;
    flow.save(scratch / "model.safetensors");
    const double entropy = std::log(2 * std::numbers::pi * std::numbers::e * 5 * 0.02);
    EXPECT_NEAR(
        -mean(Flow::load(scratch / "model.safetensors", {device}).log_prob(x, context)).item(),
        entropy, emulated() ? 0.15 : 0.05);
    EXPECT_NEAR(mean(slice(flow.sample(500, tensor({60})), 1, 0, 1)).item(), 1030, 1.5);
}

TEST_P(Fit, WeighsRows) {
    Flow flow = make_flow(R"({"type": "MAF", "features": 1, "transforms": 1})");
    const Data data{tensor({0.5, 4.5, 1e6}, {3, 1}), {}, tensor({3, 1, 0})};
    fit(flow, data,
        {.steps = 300, .optimizer = {.learning_rate = 0.1}, .cosine = true, .validation = 0});
    EXPECT_NEAR(flow.inverse(tensor({0})).value.item(), 1.5, 0.01);
}

TEST_P(Fit, ResumesToTheSameBitsFromAnyStep) {
    const Scratch scratch;
    const Data data{concatenate({exp(random({50, 1}, 1)), random({50, 1}, 2) > 0})};
    TrainOptions options{.epochs = 3,
                         .batch_size = 16,
                         .optimizer = {.learning_rate = 0.3},
                         .cosine = true,
                         .seed = 5,
                         .validation = 0.2};
    Flow unbroken = make_flow(tiny);
    const TrainReport expected = fit(unbroken, data, options);
    options.resume = true;
    for (int stop = 1; stop <= expected.steps; ++stop) {
        options.checkpoint = scratch / std::to_string(stop);
        options.interrupt = [stop, count = 0]() mutable { return ++count == stop; };
        Flow first = make_flow(tiny);
        EXPECT_TRUE(fit(first, data, TrainOptions(options)).interrupted);
        options.interrupt = nullptr;
        Flow second = make_flow(tiny);
        EXPECT_EQ(fit(second, data, options).best_loss, expected.best_loss);
        EXPECT_TRUE(same_bits(second.parameters(), unbroken.parameters())) << stop;
    }
    EXPECT_EQ(Flow::load(options.checkpoint).features(), 2) << "a checkpoint is also a model";

    Flow other = make_flow(tiny);
    EXPECT_ERROR(FileError, fit(other, {random({50, 2}, 2)}, options), "another data set");
    options.resume = false;
    EXPECT_ERROR(FileError, fit(other, data, options), "an earlier run left this checkpoint");
}

TEST_P(Fit, StopsEarlyWithTheBestWeights) {
    Flow flow = make_flow(R"({"type": "NSF", "features": 1, "transforms": 1})");
    const Data held{random({60, 1}, 2)};
    const TrainReport report = fit(flow, {random({6, 1}, 1)},
                                   {.epochs = 500,
                                    .optimizer = {.learning_rate = 0.1},
                                    .validation_data = held,
                                    .patience = 5});
    EXPECT_TRUE(report.stopped_early);
    EXPECT_EQ(report.epochs, report.best_epoch + 5);
    EXPECT_NEAR(negative_log_likelihood(flow, held.x).item(), report.best_loss, 1e-5);
}

TEST_P(Fit, NamesWhatIsWrongWithTheData) {
    Flow flow = make_flow(tiny);
    EXPECT_ERROR(
        ArgumentError,
        fit(flow, {.x = tensor({1, 2, 3, not_a_number}, {2, 2}), .column_names = {"a", "b"}}),
        "NaN in row 2, column 2 (b)");
    EXPECT_ERROR(ArgumentError, fit(flow, {tensor({0.1, 2, 0.1, 3, 0.1, 4}, {3, 2})}),
                 "column 1 is constant");
    EXPECT_ERROR(ArgumentError, fit(flow, {random({2, 2}, 1), {}, tensor({1, -2})}),
                 "positive sum");
    EXPECT_ERROR(ShapeError, fit(flow, {random({5, 3}, 1)}), "(rows, 2)");
    EXPECT_ERROR(FileError, fit(flow, {random({5, 2}, 1)}, {.checkpoint = "/no/such/folder/x"}),
                 "cannot write");
    EXPECT_TRUE(flow.is_fresh());
}

TEST_P(Fit, EndsARunOfBadStepsWithTheCause) {
    Flow flow = make_flow(
        R"({"type": "CNF", "features": 1, "hidden_features": [2], "max_steps": 1, "max_step": 0.1})");
    const Tensor before = flow.parameters().clone();
    EXPECT_ERROR(TrainingError, fit(flow, {tensor({0.5, 7, 0.25}, {3, 1})}),
                 "the loss was not finite in 20 steps in a row: row 1 of the training data has the "
                 "log density NaN");
    EXPECT_TRUE(same_bits(flow.parameters(), before));
}

TEST_P(Fit, TakesALossOfYourOwn) {
    Flow flow = make_flow(tiny);
    const Target target = [](const Tensor& x) { return Score{-2 * sum(square(x - 3), -1), {}}; };
    const TrainReport report =
        fit(flow,
            [&](std::int64_t step) {
                return reverse_kl(flow, target, 32, step) * (step == 7 ? not_a_number : 1);
            },
            {.steps = 300, .optimizer = {.learning_rate = 0.2}, .cosine = true});
    EXPECT_EQ(report.skipped_steps, 1);
    EXPECT_NEAR(reverse_kl(flow, target, 500, 0).item(), -std::log(std::numbers::pi / 2), 0.05);
}

TEST(FitOnThreads, RepeatsToTheBit) {
    const auto train = [] {
        Flow flow = Flow::from_json(R"({"type": "NSF", "features": 3})", {Device::cpu(3)});
        fit(flow, {randn({2000, 3}, 1)}, {.epochs = 2});
        return flow.parameters();
    };
    EXPECT_TRUE(same_bits(train(), train()));
}

}  // namespace
}  // namespace flowgpu::testing
