#include <numbers>

#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

ON_EVERY_BACKEND(Optimizers);

TEST_P(Optimizers, FollowTheFormulas) {
    for (const bool decoupled : {true, false}) {
        const Tensor p = tensor({1});
        const Tensor q = tensor({-2});
        Adam adam({p, q}, {.learning_rate = 0.1,
                           .weight_decay = 0.5,
                           .decoupled = decoupled,
                           .clip_norm = 5,
                           .cosine_steps = 4});
        double expected = 1;
        double mean = 0;
        double variance = 0;
        for (int step = 1; step <= 4; ++step) {
            adam.step({tensor({1.2 * step}), tensor({1.6 * step})});  // of norm 2 step
            const double rate = 0.05 * (1 + std::cos(std::numbers::pi * (step - 1) / 4));
            const double g = 1.2 * std::min<double>(step, 2.5) + (decoupled ? 0 : 0.5 * expected);
            mean = 0.9 * mean + 0.1 * g;
            variance = 0.999 * variance + 0.001 * g * g;
            expected = expected * (decoupled ? 1 - 0.5 * rate : 1) -
                       rate * mean / (1 - std::pow(0.9, step)) /
                           (std::sqrt(variance / (1 - std::pow(0.999, step))) + 1e-8);
            EXPECT_NEAR(p.item(), expected, tolerance(1e-6, 1e-14));
        }
    }
}

TEST_P(Optimizers, SkipAndCountStepsThatAreNotFinite) {
    const auto after = [&](bool with_bad_steps) {
        const Tensor p = tensor({1, 2});
        Adam adam({p}, {.weight_decay = 0.1});
        adam.step({tensor({1, 1})});
        if (with_bad_steps) {
            adam.step({tensor({not_a_number, 1})});
            adam.step({tensor({1, 1})}, tensor({infinity}));
        }
        adam.step({tensor({-3, 1})});
        EXPECT_EQ(adam.status().steps, 2);
        EXPECT_EQ(adam.status().skipped, with_bad_steps ? 2 : 0);
        return p;
    };
    EXPECT_TRUE(same_bits(after(true), after(false)));
}

TEST_P(Optimizers, LossesMatchTheirDefinitions) {
    const Flow flow =
        make_flow(R"({"type": "MAF", "features": 2, "transforms": 1, "hidden_features": [4]})");
    const Tensor x = random({3, 2}, 1);
    EXPECT_LT(max_error(negative_log_likelihood(flow, x, {}, tensor({2, 0, 1})),
                        negative_log_likelihood(flow, take(x, 0, {0, 0, 2}))),
              1e-6);

    const auto log_normal = [](const Tensor& at) { return -0.5 * sum(square(at - 1), -1); };
    const Tensor by_tape =
        reverse_kl(flow, [&](const Tensor& at) { return Score{log_normal(at), {}}; }, 40, 1);
    const Tensor by_hand = reverse_kl(
        flow, [&](const Tensor& at) { return Score{log_normal(at).detach(), 1 - at}; }, 40, 1);
    EXPECT_LT(relative_error(grad(by_hand, flow.parameters()), grad(by_tape, flow.parameters())),
              1e-6);
    EXPECT_ERROR(
        ArgumentError,
        reverse_kl(
            flow, [&](const Tensor& at) { return Score{log_normal(at).detach(), {}}; }, 4, 1),
        "no gradient");

    const Samples draws = flow.sample_and_log_prob(3);
    EXPECT_NEAR(variance_loss(flow, draws, exp(draws.log_prob) * tensor({1, 2, 6})).item(),
                14.0 / 3 / 9, 1e-5);
}

}  // namespace
}  // namespace flowgpu::testing
