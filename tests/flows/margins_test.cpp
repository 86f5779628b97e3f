// The maps between a table's columns and a flow's layers, against closed forms.

#include <numbers>

#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

using Fields = std::map<std::string, std::vector<double>>;

double log_normal(double z) { return -z * z / 2 - std::log(2 * std::numbers::pi) / 2; }

class Margins : public BackendTest {
protected:
    /// `fields` are the tensors "standardization.x.*".
    [[nodiscard]] Flow without_layers(int features, const std::string& keys,
                                      const Fields& fields) const {
        std::map<std::string, Tensor> tensors{{"base.loc", Tensor::zeros({features})},
                                              {"base.scale", Tensor::full({features}, 1)}};
        for (const auto& [name, values] : fields)
            tensors["standardization.x." + name] = Tensor::from(values, {features}, DType::float64);
        return Flow::from_tensors(
            message(R"({"type": "Flow", "transform": [], "features": )", features, keys, '}'),
            tensors, {device, dtype});
    }
};

INSTANTIATE_TEST_SUITE_P(On, Margins, ::testing::ValuesIn(all_backends()),
                         ::testing::PrintToStringParamName());

TEST_P(Margins, AreJohnsonsDistribution) {
    const Flow flow =
        without_layers(1, "", {{"center", {1}}, {"width", {2}}, {"loc", {0.5}}, {"scale", {4}}});
    const std::vector<double> points{-1e25, -300, -1, 0.5, 1, 1.03125, 1.46875, 1.5625, 7, 1e6};
    std::vector<double> latent;
    std::vector<double> density;
    for (const double x : points) {
        latent.push_back((std::asinh((x - 1) / 2) - 0.5) / 4);
        density.push_back(log_normal(latent.back()) - std::log(4 * std::hypot(2, x - 1)));
    }
    const Tensor x = tensor(points, {10, 1});
    EXPECT_LT(max_error(flow.forward(x).value, latent), tolerance(1e-6, 1e-14));
    EXPECT_LT(max_error(flow.log_prob(x), density), tolerance(1e-6, 1e-14));
    const Mapped back = flow.inverse(tensor(latent, {10, 1}));
    EXPECT_LT(max_error(back.value, x), tolerance(2e-5, 1e-13));
    EXPECT_LT(max_error(-back.ladj, flow.forward(x).ladj), tolerance(1e-6, 1e-14));
}

TEST_P(Margins, MapBoundsByTheNormalQuantileAndBySoftplus) {
    const Flow flow = without_layers(3, R"(, "lower": [-1, 2, null], "upper": [3, null, 0])", {});
    const double soft = std::log1p(std::exp(0.75));
    const Tensor x = tensor({-1 + 2 * std::erfc(1.5 / std::numbers::sqrt2), 2 + soft, -soft});
    EXPECT_LT(max_error(flow.forward(x).value, {-1.5, 0.75, -0.75}), tolerance(1e-6, 1e-13));
    EXPECT_LT(max_error(flow.inverse(tensor({-1.5, 0.75, -0.75})).value, x),
              tolerance(1e-6, 1e-13));
    EXPECT_NEAR(flow.log_prob(x).item(),
                -std::log(4) + 2 * (log_normal(0.75) + std::log1p(std::exp(-0.75))),
                tolerance(1e-5, 1e-12));

    EXPECT_TRUE(std::isfinite(flow.log_prob(tensor({3, 2, 0})).item())) << "on the bounds";
    EXPECT_EQ(flow.log_prob(tensor({3.001, 3, -1, 0, 1.999, -1, 0, 3, 1e-9}, {3, 3})).to_vector(),
              std::vector<double>(3, -infinity));
    EXPECT_EQ(flow.inverse(tensor({-900, -900, 900})).value.to_vector(),
              (std::vector<double>{-1, 2, 0}));
}

TEST_P(Margins, HaveTheGradientsOfFiniteDifferences) {
    const Flow flow =
        without_layers(4, R"(, "lower": [null, 0, -1, null], "upper": [null, null, 2, 5])",
                       {{"center", {1, 0, 0, 0}},
                        {"width", {2, 1, 0, 3}},
                        {"loc", {0.5, 0, 0.1, 0}},
                        {"scale", {0.8, 1, 0.7, 0.3}},
                        {"unit", {1, 3, 1, 0.5}}});
    const Tensor z = random({8, 4}, 1).with_grad();
    const Tensor x = flow.inverse(z).value.detach().clone().with_grad();
    if (single()) {  // too coarse for differences, so it must agree with float64
        const Flow wide = flow.to({Device::cpu(), DType::float64});
        EXPECT_LT(max_error(flow.score(x).gradient,
                            wide.score(x.detach().to(Device::cpu()).to(DType::float64)).gradient),
                  1e-4);
        return;
    }
    const auto joined = [](const Mapped& mapped) {
        return sum(mapped.value, -1) + 3 * mapped.ladj;
    };
    EXPECT_LT(gradient_error([&] { return joined(flow.forward(x)); }, {x}), 1e-6);
    EXPECT_LT(gradient_error([&] { return joined(flow.inverse(z)); }, {z}), 1e-6);
}

TEST_P(Margins, DequantiseOnRequestAndRoundDraws) {
    const Flow flow = without_layers(2, "",
                                     {{"loc", {0, 0}},
                                      {"scale", {1, 1}},
                                      {"step", {0, 0.5}},
                                      {"origin", {0, 0.25}},
                                      {"least", {0, -0.75}}});
    EXPECT_EQ(flow.inverse(tensor({0.1, 0.99, 0.1, -3}, {2, 2})).value.to_vector(),
              tensor({0.1, 0.75, 0.1, -0.75}).to_vector());
    const Tensor x = broadcast_to(tensor({1, 0.75}), {200, 2}).clone();
    EXPECT_TRUE(same_bits(flow.forward(x).value, x));

    const Flow noisy = flow.with({.seed = 3, .dequantize = true});
    const Tensor z = noisy.forward(x).value;
    EXPECT_TRUE(same_bits(slice(z, 1, 0, 1), slice(x, 1, 0, 1)));
    EXPECT_LT(kolmogorov_smirnov(slice(z, 1, 1, 2).to_vector(), [](double u) { return 2 * u - 1; }),
              1.95);
    EXPECT_LT(max_error(noisy.score(x).gradient, -z), 1e-6);
    const Tensor latent = z.with_grad();
    EXPECT_EQ(sum(grad(sum(flow.inverse(latent).value), latent), 0).to_vector(),
              (std::vector<double>{200, 0}));
}

TEST(FreshFlows, StartUniformOnABoxAndStayInside) {
    const Tensor lower = Tensor::from({-2, 10}, {2});
    const Tensor x = lower + (0.05 + 0.9 * rand({50, 2}, 1)) * Tensor::from({5, 10}, {2});
    for (const std::string type :
         {"NICE", "MAF", "NSF", "NCSF", "SOSPF", "BPF", "UNAF", "GF", "CNF", "GMM", "NAF"}) {
        const Flow flow = Flow::from_json(message(
            R"({"features": 2, "lower": [-2, 10], "upper": [3, 20], "type": ")", type, R"("})"));
        if (type != "NAF" && type != "GF" && type != "GMM") {  // these cannot start at the identity
            EXPECT_LT(max(abs(flow.log_prob(x) + std::log(50))).item(), 0.01) << type;
        }
        const Tensor draws = flow.sample(50);
        EXPECT_EQ(min((draws >= lower) * (draws <= Tensor::from({3, 20}, {2}))).item(), 1) << type;
        EXPECT_EQ(flow.log_prob(Tensor::from({0, 21}, {2})).item(), -infinity) << type;
    }
}

TEST(FreshFlows, RefuseBoundsThatMakeNoSense) {
    EXPECT_ERROR(
        DefinitionError,
        Flow::from_json(R"({"type": "NSF", "features": 2, "lower": 1, "upper": [null, 1]})"),
        "/upper: must be above lower, but for feature 1");
    EXPECT_ERROR(DefinitionError,
                 Flow::from_json(R"({"type": "NSF", "features": 2, "lower": [0]})"),
                 "/lower: must be one number or a list of 2");
    EXPECT_ERROR(
        DefinitionError,
        Flow::from_json(
            R"({"type": "Flow", "features": 1, "transform": [{"type": "sin"}], "lower": 0})"),
        "already restricts");
}

}  // namespace
}  // namespace flowgpu::testing
