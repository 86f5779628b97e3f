// Specialised kernels against the CPU. On the emulator each takes seconds to build, so `make test`
// runs the Quick cases there, and `make test-kernels` runs all.

#include <random>

#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

/// Any structure, bijection and network option, at any width up to 256.
std::string random_definition(unsigned seed) {
    std::mt19937 generator(seed);
    const auto below = [&](unsigned count) { return static_cast<int>(generator() % count); };
    const auto one_of = [&](const std::vector<std::string>& choices) {
        return choices[below(choices.size())];
    };
    const auto flag = [&](unsigned rarity) { return below(rarity) == 0 ? "true" : "false"; };
    const int features = 2 + below(below(3) == 0 ? 19 : 5);
    std::string layers;
    for (int count = 1 + below(2); count > 0; --count) {
        const std::string structure =
            one_of({"autoregressive", "autoregressive", "coupling", "coupling", "elementwise"});
        std::string widths;
        for (int depth = below(4); depth > 0; --depth)
            widths += message(widths.empty() ? "" : ", ",
                              below(6) == 0 ? 256 - below(2) * below(128) : 2 + below(70));
        const std::string univariate =
            one_of({R"("affine")", R"("additive")", message(R"("rqs", "bins": )", 1 + below(20)),
                    R"("rqs", "end_slopes": true, "bound": 3)", R"("sos", "degree": 2)",
                    R"("bernstein", "degree": 5)", R"("bounded_bernstein", "degree": 7)",
                    R"("gaussianization", "components": 3)",
                    R"("mnn", "signal": 3, "hidden_features": [12, 9])"});
        std::string layer = message(R"({"type": ")", structure, R"(", "univariate": {"type": )",
                                    univariate, R"(}, "hidden_features": [)", widths, "]");
        layer += message(
            R"(, "activation": ")",
            one_of({"relu", "relu", "leaky_relu", "elu", "gelu", "silu", "softplus", "tanh"}), '"');
        layer += message(R"(, "residual": )", flag(4));
        layer += message(R"(, "bias": )", below(5) == 0 ? "false" : "true");
        layer += structure == "autoregressive" ? message(R"(, "passes": )", 2 + below(features - 1))
                                               : message(R"(, "normalize": )", flag(4));
        if (structure != "elementwise") layer += message(R"(, "periodic": )", flag(6));
        layer += '}';
        if (below(6) == 0) layer = message(R"({"type": "inverse", "of": )", layer, '}');
        for (int copies = 1 + below(2); copies > 0; --copies)
            layers += (layers.empty() ? "" : ", ") + layer;
        if (below(3) == 0)
            layers += message(R"(, {"type": ")", one_of({"lu", "rotation"}), R"("})");
    }
    const int context = below(2) * (1 + below(12));
    return message(R"({"type": "Flow", "features": )", features, R"(, "context": )", context,
                   R"(, "transform": [)", layers, R"(], "base": {"type": ")",
                   below(5) == 0 ? "GMM" : "normal", R"("}})");
}

Tensor as(const Tensor& tensor, const Flow& flow) {
    return tensor.defined() ? tensor.to(Device::cpu()).to(flow.dtype()).to(flow.device()) : tensor;
}

double root_mean_square(const Tensor& actual, const Tensor& expected) {
    return sqrt(mean(square((actual.to(Device::cpu()).to(DType::float64) - expected) /
                            (1 + abs(expected)))))
        .item();
}

class Specialised : public OnBackend {
    void SetUp() override { start({Device::Kind::cuda, DType::float32}); }

protected:
    [[nodiscard]] FlowOptions options(bool mixed = false) const {
        return {.device = device,
                .dtype = mixed ? DType::float64 : dtype,
                .mixed_precision = mixed,
                .kernels = Kernels::specialised,
                .random_weights = true};
    }

    /// The error of `results(flow)` against float64, as a multiple of that of float32 on the CPU.
    /// Errors of a rounding or two count as equal.
    template <class Results>
    static double loss_of_accuracy(const Flow& flow, const Results& results) {
        const Tensor exact = results(flow.to({Device::cpu(), DType::float64}));
        const double plain =
            root_mean_square(results(flow.to({Device::cpu(), DType::float32})), exact);
        return root_mean_square(results(flow), exact) / (plain + 1e-7);
    }
};

class RandomFlow : public Specialised, public ::testing::WithParamInterface<int> {};

TEST_P(RandomFlow, AgreesWithTheCpu_cuda_float32) {
    constexpr int rows = 37;
    const std::string definition = random_definition(GetParam());
    RecordProperty("definition", definition);
    const Flow flow = Flow::from_json(definition, {.seed = 1, .random_weights = true})
                          .to(options(GetParam() % 5 == 4));
    const Tensor context = random_context(flow, rows);
    const Tensor x = random({rows, flow.features()}, 1);
    const auto draws = [&](const Flow& f) {
        const Tensor drawn = as(x, f).clone();
        const Tensor log_prob = Tensor::empty({rows, 1}, f.dtype(), f.device());
        f.sample_into(drawn, reshape(log_prob, {rows}), as(context, f), 5);
        return concatenate({drawn, log_prob}, 1);
    };
    // So few rows measure an error only roughly. AsAccurateAsFloat32 has more.
    constexpr double limit = 8;
    EXPECT_LT(
        loss_of_accuracy(flow, [&](const Flow& f) { return f.log_prob(as(x, f), as(context, f)); }),
        limit);
    EXPECT_LT(loss_of_accuracy(
                  flow, [&](const Flow& f) { return f.score(as(x, f), as(context, f)).gradient; }),
              limit);
    EXPECT_LT(loss_of_accuracy(flow, draws), limit);
}

INSTANTIATE_TEST_SUITE_P(Quick, RandomFlow, ::testing::Values(0, 4));
INSTANTIATE_TEST_SUITE_P(Full, RandomFlow, ::testing::Range(0, 40));

class Workload : public Specialised, public ::testing::WithParamInterface<const char*> {};

/// With weights twice their fresh size, the splines are steep.
TEST_P(Workload, IsAsAccurateAsFloat32_cuda_float32) {
    const Flow flow =
        Flow::load(source_path(message("bench/workloads/", GetParam(), ".json")), options());
    flow.parameters().copy_from(2 * flow.parameters().detach());
    const int rows = flow.parameters().size() > 1000000 ? 64 : 256;
    const Tensor context = random_context(flow, rows);
    const Tensor x = tanh(random({rows, flow.features()}, 1));
    const double loss =
        loss_of_accuracy(flow, [&](const Flow& f) { return f.log_prob(as(x, f), as(context, f)); });
    RecordProperty("loss", message(loss));
    EXPECT_LT(loss, 2);
}

INSTANTIATE_TEST_SUITE_P(Quick, Workload, ::testing::Values("posterior"));
INSTANTIATE_TEST_SUITE_P(Full, Workload,
                         ::testing::Values("coupling", "phase_space", "mcmc", "maf", "detector"));

TEST_F(Specialised, HoldsMarginsBoundsAndDequantisation_cuda_float32) {
    const Tensor context = exp(randn({64, 1}, 4));
    const Data data{concatenate({context + randn({64, 1}, 5) / 4, exp(randn({64, 1}, 1)),
                                 rand({64, 1}, 2), rand({64, 1}, 3) < 0.3}),
                    context};
    Flow on_cpu = flow_for(
        R"({"type": "MAF", "transforms": 1, "hidden_features": [8], "lower": [null, 0, 0, null], "upper": [null, null, 1, null]})",
        data, {.random_weights = true});
    fit(on_cpu, data, {.epochs = 0});
    const Flow flow = on_cpu.to(options());
    const auto noisy_score = [&](const Flow& f) {
        const Score score =
            f.with({.seed = 1, .dequantize = true}).score(as(data.x, f), as(data.context, f));
        return concatenate({expand_dims(score.log_prob, 1), score.gradient});
    };
    EXPECT_LT(max_error(noisy_score(flow), noisy_score(on_cpu)), 1e-4);
    EXPECT_LT(max_error(flow.sample(1, as(data.context, flow)), on_cpu.sample(1, data.context)),
              1e-4);
}

/// A network of rectifiers computes the same when a unit grows and the weights that read it shrink.
TEST_F(Specialised, LosesNothingToTheScaleOfInputsAndWeights_cuda_float32) {
    constexpr int rows = 64;
    const Flow original = Flow::from_json(
        R"({"type": "NSF", "features": 3, "context": 2, "transforms": 1, "hidden_features": [24, 40]})",
        options());
    const Tensor x = random({rows, 3}, 1);
    const Tensor context = random({rows, 2}, 2);
    for (const auto& [columns, first, second] : {std::tuple{std::vector{1e6, 1e6}, 1e6, 1e-6},
                                                 {{1e-6, 1e-6}, 1e-6, 1e6},
                                                 {{1e6, 1e-6}, 1e6, 1e6},
                                                 {{1, 1}, 1e-6, 1e-6}}) {
        const Flow flow = original.to(options());
        const auto scale = [weights = flow.named(flow.parameters().detach())](
                               const std::string& name, const auto& factor) {
            const Tensor& tensor = weights.at("transform.transforms.0.hyper." + name);
            tensor.copy_from(tensor * factor);
        };
        scale("0.weight", first / tensor({1, 1, 1, columns[0], columns[1]}));
        scale("0.bias", first);
        scale("2.weight", second / first);
        scale("2.bias", second);
        scale("4.weight", 1 / second);
        const Tensor scaled = context * tensor(columns);
        SCOPED_TRACE(message(columns[0], ' ', columns[1], ' ', first, ' ', second));
        ASSERT_LT(max_error(flow.log_prob(x, scaled), original.log_prob(x, context)), 1e-5);
        EXPECT_LT(loss_of_accuracy(
                      flow, [&](const Flow& f) { return f.log_prob(as(x, f), as(scaled, f)); }),
                  2);
        EXPECT_LT(
            loss_of_accuracy(
                flow, [&](const Flow& f) { return f.score(as(x, f), as(scaled, f)).gradient; }),
            2);
        EXPECT_LT(
            loss_of_accuracy(
                flow, [&](const Flow& f) { return f.inverse(as(x, f), as(scaled, f)).value; }),
            2);
    }
}

TEST_F(Specialised, GivesEachRowItsOwnBits_cuda_float32) {
    const Flow flow = Flow::load(source_path("bench/workloads/posterior.json"), options());
    const Tensor x = random({600, 8}, 1);  // on the emulator, some warps then take a second tile
    const Tensor context = random({600, 4}, 2);
    const Tensor whole = flow.log_prob(x, context);
    EXPECT_TRUE(same_bits(flow.log_prob(rows_of(x, 599, 1), rows_of(context, 599, 1)),
                          rows_of(whole, 599, 1)));
    for (const double bad : {not_a_number, infinity, 1e30}) {
        rows_of(x, 0, 1).fill(bad);
        rows_of(context, 41, 1).fill(bad);
        const Tensor part = flow.log_prob(rows_of(x, 0, 42), rows_of(context, 0, 42));
        EXPECT_TRUE(same_bits(rows_of(part, 1, 40), rows_of(whole, 1, 40))) << bad;
        EXPECT_EQ(std::isnan(rows_of(part, 0, 1).item()), std::isnan(bad));
    }
}

TEST_F(Specialised, SaysWhyTheInterpreterRuns_cuda_float32) {
    const std::string wide =
        R"({"type": "NICE", "features": 2, "transforms": 1, "hidden_features": [257]})";
    const Tensor x = random({3, 2}, 1);
    EXPECT_ERROR(DeviceError, Flow::from_json(wide, options()).log_prob(x), "wider than 256");
    const std::string forced =
        Flow::from_json(wide, {.device = device, .kernels = Kernels::interpreter}).summary();
    EXPECT_NE(forced.find("log_prob:  interpreter, since it was asked for"), std::string::npos)
        << forced;
    EXPECT_ERROR(
        DeviceError,
        Flow::standard_normal(
            2, {.device = device, .dtype = DType::float64, .kernels = Kernels::specialised})
            .sample(1),
        "float64");
    EXPECT_ERROR(ArgumentError, parse_kernels("fast"), "'specialised'");
}

}  // namespace
}  // namespace flowgpu::testing
