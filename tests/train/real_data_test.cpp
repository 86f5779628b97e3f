// Awkward data, trained with the defaults. Runs are short, so they are on the CPU alone.

#include <numbers>

#include "flowgpu/flowgpu.h"
#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

constexpr double normal_entropy = 1.4189385332;
const FlowOptions one_thread{Device::cpu(1)};
const std::string small = R"({"type": "NSF", "hidden_features": [16]})";

Tensor normal(const Shape& shape, std::uint64_t seed) { return randn(shape, seed, DType::float64); }
Tensor uniform(const Shape& shape, std::uint64_t seed) { return rand(shape, seed, DType::float64); }

Flow trained(const std::string& definition, const Data& data, std::int64_t epochs = 20) {
    Flow flow = flow_for(definition, data, one_thread);
    fit(flow, data, {.epochs = epochs});
    return flow;
}

double mean_log_prob(const Flow& flow, const Tensor& x, const Tensor& context = {}) {
    return mean(flow.log_prob(x.to(flow.dtype()),
                              context.defined() ? context.to(flow.dtype()) : context))
        .item();
}

bool mentions(const TrainReport& report, const std::string& text) {
    return std::ranges::any_of(report.notes, [&](const std::string& note) {
        return note.find(text) != std::string::npos;
    });
}

/// Correlated by 0.8, so the entropy is 2 normal_entropy + log 0.6.
Tensor correlated(std::int64_t rows, std::uint64_t seed) {
    const Tensor first = normal({rows, 1}, seed);
    return concatenate({first, 0.8 * first + 0.6 * normal({rows, 1}, seed + 100)});
}

TEST(RealData, LognormalKeepsItsTail) {
    const Flow flow = trained("NSF", {exp(normal({20000, 1}, 1))}, 5);
    const Tensor logs = normal({20000, 1}, 2);
    EXPECT_NEAR(mean_log_prob(flow, exp(logs)), mean(-square(logs) / 2 - logs).item() - 0.91894,
                0.01);
    const Tensor draws = flow.sample(200000);
    EXPECT_NEAR(mean(draws > std::exp(2.5758)).item() / 5e-3, 1, 0.3);
    EXPECT_NEAR(mean(draws > std::exp(3.0902)).item() / 1e-3, 1, 0.3);
}

TEST(RealData, OneBadCellChangesLittle) {
    for (const double bad : {-999.0, 1e6}) {
        for (const bool in_validation : {false, true}) {
            const Tensor x = correlated(4500, 1);
            const Tensor held = correlated(500, 2);
            slice(rows_of(in_validation ? held : x, 7, 1), 1, 0, 1).fill(bad);
            Flow flow = flow_for(R"({"type": "MAF", "hidden_features": [16]})", {x}, one_thread);
            const TrainReport report =
                fit(flow, {x}, {.epochs = 20, .validation_data = Data{held}});
            EXPECT_GT(report.best_epoch, 1);
            EXPECT_NEAR(mean_log_prob(flow, correlated(20000, 3)),
                        -2 * normal_entropy - std::log(0.6), 0.05)
                << bad << ' ' << in_validation;
        }
    }
}

TEST(RealData, AnOutlierAmongManyRowsReachesTheMargin) {
    const Tensor x = normal({100000, 1}, 1);
    rows_of(x, 54321, 1).fill(1e9);
    const Flow flow = trained("NSF", {x}, 0);
    EXPECT_LT(flow.forward(Tensor::from({1e9}, {1})).value.item(), 200);
    EXPECT_NEAR(mean_log_prob(flow, normal({20000, 1}, 2)), -normal_entropy, 0.03);
}

TEST(RealData, DatesGetThePrecisionThatHoldsThem) {
    const Scratch scratch;
    for (const auto& [middle, deviation] :
         {std::pair{2459000.5, 0.1}, {1.2e9, 1.0}, {0.0, 1e-40}, {0.0, 1e40}}) {
        const Data data{.x = middle + deviation * normal({2000, 1}, 1), .column_names = {"time"}};
        Flow flow = flow_for("NSF", data, one_thread);
        const Flow copy = flow;  // NOLINT(performance-unnecessary-copy-initialization)
        EXPECT_TRUE(mentions(fit(flow, data, {.epochs = 2}),
                             "float64, since float32 cannot hold column 1 (time)"));
        copy.save(scratch / "m.safetensors");
        EXPECT_NEAR(mean_log_prob(Flow::load(scratch / "m.safetensors"), data.x),
                    -normal_entropy - std::log(deviation), 0.05);

        const FlowOptions single{.dtype = DType::float32};
        Flow narrow = flow_for("NSF", data, single);
        EXPECT_ERROR(ArgumentError, fit(narrow, data), "float32 cannot hold column 1 (time)");
        EXPECT_ERROR(ArgumentError, Flow::load(scratch / "m.safetensors", single),
                     "float32 cannot hold column 1 (time)");
    }
    const Tensor dates = 2459000.5 + 0.1 * normal({500, 1}, 1);
    EXPECT_EQ(trained(small, {normal({500, 1}, 2), dates}, 0).dtype(), DType::float64);
    EXPECT_EQ(trained(small, {normal({500, 1}, 2)}, 0).dtype(), DType::float32);
    EXPECT_ERROR(ArgumentError, trained(small, {dates.to(DType::float32)}),
                 "use float64 for the data and the flow");
}

TEST(RealData, AHundredRowsDoAsWellAsAGaussian) {
    const auto beta = [](std::int64_t rows, std::uint64_t seed) {  // Beta(3, 9), from exponentials
        const Tensor waits = -log(uniform({rows, 12}, seed));
        return sum(slice(waits, 1, 0, 3), 1, true) / sum(waits, 1, true);
    };
    EXPECT_GT(mean_log_prob(trained("NSF", {beta(100, 1)}, 100), beta(20000, 2)), 0.62);
}

TEST(RealData, AContextOverManyDecadesIsUsed) {
    const Tensor exponent = normal({4000, 1}, 1);
    const Data data{exponent + 0.3 * normal({4000, 1}, 2), exp(5 * exponent)};
    EXPECT_NEAR(mean_log_prob(trained(R"({"type": "MAF", "hidden_features": [16]})", data), data.x,
                              data.context),
                -normal_entropy - std::log(0.3), 0.05);
}

TEST(RealData, ALinearRelationToASkewedContextStaysStraight) {
    const Scratch scratch;
    const auto table = [](std::int64_t rows, std::uint64_t seed) {
        const Tensor context =
            concatenate({exp(normal({rows, 1}, seed)), 100 + normal({rows, 1}, seed + 1)});
        return Data{sum(context, 1, true) + 0.02 * normal({rows, 1}, seed + 2), context};
    };
    const Data held = table(5000, 10);
    for (const std::string& definition :
         {small, std::string(R"({"type": "CNF", "hidden_features": [4]})")}) {
        Flow flow = trained(definition, table(500, 1), 1);
        EXPECT_FALSE(mentions(fit(flow, held, {.epochs = 0}), "have moved"));
        flow.save(scratch / "m.safetensors");
        const Flow wide = Flow::load(scratch / "m.safetensors", {.dtype = DType::float64});
        EXPECT_NEAR(mean_log_prob(wide, held.x, held.context), -normal_entropy - std::log(0.02),
                    0.05);
        const Tensor context = rows_of(held.context, 0, 4).clone().with_grad();
        EXPECT_LT(max_error(reshape(wide.sample(1, context), {4}), sum(context, 1)), 1e-3);
        if (definition == small) {
            EXPECT_LT(gradient_error([&] { return wide.log_prob(rows_of(held.x, 0, 4), context); },
                                     {context}),
                      1e-5);
        }
    }
}

TEST(RealData, AFreshFlowIsStandardisedByEveryRoute) {
    const Scratch scratch;
    const Tensor x = (500 + 20 * normal({512, 1}, 1)).to(DType::float32);
    const double right = -normal_entropy - std::log(20);
    flow_for("NSF", {x}).save(scratch / "fresh.safetensors");
    for (Flow flow : {Flow::load(scratch / "fresh.safetensors"), flow_for("NSF", {x}).to({})}) {
        EXPECT_TRUE(flow.is_fresh());
        fit(flow, {x}, {.epochs = 1});
        EXPECT_NEAR(mean_log_prob(flow, x), right, 0.1);
    }
    for (const float weight : {1.0F, 1e37F, 1e-40F}) {
        flowgpu_flow* handle = nullptr;
        flowgpu_trainer* trainer = nullptr;
        ASSERT_EQ(flowgpu_load((scratch / "fresh.safetensors").c_str(), nullptr, nullptr, &handle),
                  FLOWGPU_OK);
        ASSERT_EQ(flowgpu_trainer_create(handle, nullptr, &trainer), FLOWGPU_OK);
        const std::vector<float> weights(512, weight);
        double loss = 0;
        EXPECT_EQ(
            flowgpu_train_step(trainer, 512, x.bytes(), nullptr, weights.data(), &loss, nullptr),
            FLOWGPU_OK);
        EXPECT_NEAR(-loss, right, 0.1) << weight;
        flowgpu_trainer_free(trainer);
        flowgpu_free(handle);
    }
}

TEST(RealData, ARefusedFitLeavesNoTrace) {
    const Scratch scratch;
    const Data dates{.x = 2459000.5 + 0.1 * normal({100, 1}, 1), .column_names = {"time"}};
    Flow flow = flow_for("NSF", dates);
    flow.save(scratch / "before.safetensors");
    EXPECT_ERROR(ArgumentError, fit(flow, dates, {.optimizer = {.learning_rate = -1}}),
                 "learning rate");
    EXPECT_ERROR(ShapeError, fit(flow, dates, {.validation_data = Data{normal({5, 2}, 1)}}),
                 "validation");
    flow.save(scratch / "after.safetensors");
    EXPECT_TRUE(read_file(scratch / "before.safetensors") ==
                read_file(scratch / "after.safetensors"));
}

TEST(RealData, RetrainingFollowsAColumnThatHasMoved) {
    const Tensor x = correlated(1000, 1);
    const Tensor moved = x + Tensor::from({90, 0}, {2}, DType::float64);
    for (const bool standardize : {true, false}) {
        Flow flow = flow_for(small, {x}, one_thread);
        fit(flow, {x + Tensor::from({standardize ? 30.0 : 0.0, 0}, {2}, DType::float64)},
            {.epochs = 20, .standardize = standardize});
        EXPECT_TRUE(mentions(fit(flow, {moved}, {.epochs = 2}), "have moved: column 1"));
        EXPECT_NEAR(mean_log_prob(flow, moved), -2 * normal_entropy - std::log(0.6), 0.1);
        EXPECT_FALSE(mentions(fit(flow, {moved}, {.epochs = 0}), "have moved"));
    }
}

TEST(RealData, TheScaleOfWeightsAndIntegrandsDoesNotMatter) {
    const Tensor x = correlated(300, 1);
    const Tensor weights = uniform({300}, 2);
    const Flow expected = trained(small, {x, {}, weights}, 2);
    for (const double scale : {1e37, 1e-60, 1e300})
        EXPECT_NEAR(mean_log_prob(trained(small, {x, {}, scale * weights}, 2), x),
                    mean_log_prob(expected, x), 1e-4);
    const auto loss = [&](double scale) {
        return negative_log_likelihood(expected, x.to(DType::float32), {},
                                       (scale * weights).to(DType::float32))
            .item();
    };
    EXPECT_NEAR(loss(1e37), loss(1), 1e-5);

    const Samples draws = expected.sample_and_log_prob(100);
    const auto gradient = [&](double scale) {
        return grad(variance_loss(expected, draws, scale * exp(-sum(square(draws.x), -1))),
                    expected.parameters());
    };
    for (const double scale : {1e-9, 1e-25, 1e20, -1e35})
        EXPECT_LT(relative_error(gradient(scale), gradient(1)), 1e-4) << scale;
    EXPECT_EQ(max(abs(gradient(0))).item(), 0);
}

TEST(RealData, ADeepFlowTakesEveryStepOnLongTails) {
    const auto student = [](std::int64_t rows, std::uint64_t seed) {  // t(2), of entropy 1.960
        const Tensor u = uniform({rows, 2}, seed);
        return (2 * u - 1) / sqrt(2 * u * (1 - u));
    };
    const Data data{student(5000, 1)};
    Flow flow = flow_for(R"({"type": "RealNVP", "transforms": 32, "hidden_features": [16]})", data,
                         one_thread);
    EXPECT_EQ(fit(flow, data, {.epochs = 5}).skipped_steps, 0);
    EXPECT_NEAR(mean_log_prob(flow, student(20000, 2)), -2 * 1.960, 0.05);
}

TEST(RealData, ARunThatMostlyFailsIsAnErrorAndAMissingFigureIsNaN) {
    const Tensor x = randn({64, 2}, 1);
    Flow flow = flow_for(small, {x});
    const auto loss = [&](std::int64_t step) {
        return negative_log_likelihood(flow, x) * (step % 2 == 0 ? not_a_number : 1);
    };
    EXPECT_ERROR(TrainingError, fit(flow, loss, {.steps = 40}), "not finite in 20 of 40 steps");
    EXPECT_TRUE(flow.is_fresh());
    EXPECT_TRUE(std::isnan(fit(flow, {x}, {.epochs = 1, .validation = 0}).best_loss));
    EXPECT_TRUE(std::isnan(fit(flow, {x}, {.epochs = 0}).loss));
}

TEST(RealData, ARowOutsideTheSupportIsNamedBeforeTheFirstStep) {
    const Tensor x = uniform({300, 2}, 1);
    const Tensor bad = x.clone();
    slice(rows_of(bad, 41, 1), 1, 1, 2).fill(1.25);
    for (
        const char* definition :
        {R"({"type": "NSF", "lower": 0, "upper": 1})",
         R"({"type": "Flow", "base": {"type": "uniform"}, "transform": [{"type": "elementwise", "univariate": {"type": "rqs", "bound": 1}}]})"}) {
        Flow flow = flow_for(definition, {x});
        EXPECT_ERROR(ArgumentError, fit(flow, {bad}), "row 42 of the training data lies outside");
        EXPECT_ERROR(ArgumentError, fit(flow, {x}, {.validation_data = Data{bad}}),
                     "row 42 of the validation data");
        EXPECT_ERROR(ArgumentError, fit(flow, {bad}), "column 2 holds 1.25");
    }
}

TEST(RealData, AnglesMayBeInDegrees) {
    const Tensor turned = 20 * normal({2000, 1}, 1);
    for (const Tensor& degrees : {turned + 100, where(turned < 0, turned + 360, turned)}) {
        Flow flow = flow_for("NCSF", {degrees}, one_thread);
        EXPECT_TRUE(mentions(fit(flow, {degrees}), "angles in degrees"));
        EXPECT_NEAR(mean_log_prob(flow, degrees), -normal_entropy - std::log(20), 0.1);
        EXPECT_NEAR(mean_log_prob(flow, degrees + 360), mean_log_prob(flow, degrees), 1e-4);
        EXPECT_NEAR(mean(flow.sample(4000)).item(), mean(degrees).item(), 12);
    }
}

TEST(RealData, DiscreteColumnsGetProbabilitiesAndStayDiscrete) {
    const Tensor bits = uniform({3000, 1}, 1) < 0.3;
    for (const auto& [step, bounds] :
         {std::pair{1.0, ""}, {0.25, ""}, {1.0, R"(, "lower": 0, "upper": 1)"}}) {
        const Data data{step * bits};
        Flow flow = flow_for(message(R"({"type": "NSF")", bounds, '}'), data, one_thread);
        EXPECT_TRUE(mentions(fit(flow, data), "dequantised: column 1"));
        // The mean log density of dequantised rows is at most that of the true probabilities.
        EXPECT_NEAR(mean_log_prob(flow.with({.dequantize = true}), data.x) + std::log(step),
                    0.3 * std::log(0.3) + 0.7 * std::log(0.7), 0.04)
            << step;
        EXPECT_NEAR(step * exp(flow.log_prob(Tensor::from({0}, {1}))).item(), 0.7, 0.1);
        const Tensor draws = flow.sample(20000);
        EXPECT_EQ(sum(equal(draws, 0) + equal(draws, step)).item(), 20000);
        EXPECT_NEAR(mean(draws).item() / step, 0.3, 0.03);
    }
}

TEST(RealData, TrainedDensitiesIntegrateToOneInsideTheirBounds) {
    const Tensor x = concatenate({square(uniform({1000, 1}, 1)) * 0.5 + 0.5 * uniform({1000, 1}, 2),
                                  -log(uniform({1000, 1}, 3))});
    slice(rows_of(x, 0, 1), 1, 1, 2).fill(0);
    const Flow flow =
        trained(R"({"type": "NSF", "hidden_features": [16], "lower": 0, "upper": [1, null]})", {x});
    constexpr int cells = 300;
    const Tensor middles = linspace(0.5 / cells, 1 - 0.5 / cells, cells);
    const Tensor t = broadcast_to(middles, {cells, cells});  // the second feature is 40 t^3
    const Tensor density = exp(flow.log_prob(stack({transpose(t), 40 * t * t * t})));
    EXPECT_NEAR(mean(density * 120 * t * t).item(), 1, 2e-3);
    EXPECT_GE(min(flow.sample(50000)).item(), 0);
}

TEST(RealData, ComponentsComeApartOnABox) {
    const Tensor x = 0.25 + 0.5 * (uniform({2000, 1}, 1) < 0.5) + 0.05 * normal({2000, 1}, 2);
    for (const char* type : {"GMM", "GF"}) {
        const Flow flow =
            trained(message(R"({"lower": 0, "upper": 1, "type": ")", type, R"("})"), {x}, 100);
        // Both modes give 0.88, and a single bump about 0.
        EXPECT_GT(mean_log_prob(flow, x), 0.5) << type;
    }
}

TEST(RealData, TheGaussianToCompareWithIsLinearInTheContext) {
    const Tensor context = normal({20000, 1}, 5);
    const Data data{3 * correlated(20000, 1) + 10 * context, context};
    Flow flow = flow_for(small, data);
    const TrainReport report = fit(flow, data, {.epochs = 0, .validation = 0.5});
    EXPECT_NEAR(report.gaussian_loss, 2 * normal_entropy + std::log(9 * 0.6), 0.03);
    EXPECT_EQ(report.training_rows + report.validation_rows, 20000);
}

}  // namespace
}  // namespace flowgpu::testing
