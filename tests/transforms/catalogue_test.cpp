// Properties that every transform must have.

#include <map>
#include <sstream>

#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

/// The parts of a run of parameters, in order.
class Parts {
public:
    explicit Parts(Tensor all) : all_(std::move(all)) {}

    Tensor next(std::int64_t count) {
        used_ += count;
        return slice(all_, -1, used_ - count, used_);
    }
    Tensor one() { return squeeze(next(1), -1); }

private:
    Tensor all_;
    std::int64_t used_ = 0;
};

/// A univariate as a definition names it, and the same from the public transforms.
struct Univariate {
    std::string keys;
    int parameters;
    std::function<AnyTransform(Parts)> make;
};

const std::map<std::string, Univariate> univariates{
    {"additive", {"", 1, [](Parts p) { return AdditiveTransform(p.one()); }}},
    {"affine", {"", 2, [](Parts p) { return MonotonicAffineTransform{p.one(), p.one()}; }}},
    {"rqs",
     {R"(, "bins": 3, "bound": 2, "end_slopes": true)", 10,
      [](Parts p) {
          return MonotonicRQSTransform{p.next(3), p.next(3), p.next(4), 2, 1e-3, true};
      }}},
    {"circular_rqs",
     {R"(, "bins": 3)", 8,
      [](Parts p) { return CircularRQSTransform{p.next(3), p.next(3), p.next(2)}; }}},
    {"signed_power", {"", 1, [](Parts p) { return SignedPowerTransform(p.one()); }}},
    {"sos",
     {R"(, "polynomials": 2, "degree": 2)", 7,
      [](Parts p) {
          const Tensor a = p.next(6);
          return ComposedTransform{
              SOSPolynomialTransform(reshape(a, a.shape().first(a.rank() - 1).append(2).append(3))),
              AdditiveTransform(p.one())};
      }}},
    {"bernstein",
     {R"(, "degree": 4, "bound": 1)", 5, [](Parts p) { return BernsteinTransform(p.next(5), 1); }}},
    {"bounded_bernstein",
     {R"(, "degree": 3, "bound": 1)", 4,
      [](Parts p) { return BoundedBernsteinTransform(p.next(4), 1); }}},
    {"gaussianization",
     {R"(, "components": 3)", 6,
      [](Parts p) { return GaussianizationTransform{p.next(3), p.next(3)}; }}},
    {"mnn", {R"(, "signal": 2, "hidden_features": [5, 3])", 2, nullptr}},
    {"umnn",
     {R"(, "signal": 2, "hidden_features": [12], "activation": "tanh", "normalize": true)", 3,
      nullptr}}};

const std::map<std::string, AnyTransform> fixed_maps{
    {"identity", IdentityTransform()}, {"affine", AffineTransform(0, 1)},
    {"softclip", SoftclipTransform()}, {"circular_shift", CircularShiftTransform()},
    {"sin", SinTransform()},           {"cos", CosTransform()},
    {"tanh", TanhTransform()},         {"exp", ExpTransform()},
    {"sigmoid", SigmoidTransform()},   {"softplus", SoftplusTransform()}};

/// The choices that the library offers in place of an unknown type.
std::vector<std::string> registered(const std::string& layer) {
    std::vector<std::string> names;
    try {
        Flow::from_json(R"({"type": "Flow", "features": 2, "transform": [)" + layer + "]}");
    } catch (const DefinitionError& error) {
        const std::string text = error.what();
        std::istringstream list(text.substr(text.find("choices are") + 11));
        for (std::string name; std::getline(list >> std::ws, name, ',');) names.push_back(name);
    }
    return names;
}

/// Every layer type, and every univariate in every structure.
std::vector<std::string> all_layers() {
    std::vector<std::string> names = registered(R"({"type": "?"})");
    for (const std::string& univariate :
         registered(R"({"type": "coupling", "univariate": {"type": "?"}})")) {
        for (const char* structure : {"elementwise", "coupling", "autoregressive"})
            names.push_back(message(structure, "__", univariate));
    }
    return names;
}

class Catalogue : public CaseTest {
protected:
    static std::string layer_type() { return name().substr(0, name().find("__")); }
    static std::string univariate() {
        return name() == layer_type() ? "" : name().substr(name().find("__") + 2);
    }

    [[nodiscard]] Flow make() const {
        const std::map<std::string, std::string> keys{
            {"permutation", R"(, "order": [1, 0])"},
            {"inverse",
             R"(, "of": {"type": "autoregressive", "hidden_features": [3], "periodic": true})"},
            {"continuous",
             R"(, "hidden_features": [3], "activation": "tanh", "freqs": 0, "fixed_steps": 4)"}};
        std::string layer = keys.contains(name()) ? keys.at(name()) : "";
        if (!univariate().empty()) {
            layer = message(
                R"(, "hidden_features": [4], "activation": "tanh", "univariate": {"type": ")",
                univariate(), '"', univariates.at(univariate()).keys, '}');
        }
        const Flow flow = make_flow(
            message(R"({"type": "Flow", "features": 2, "context": 1, "transform": [{"type": ")",
                    layer_type(), '"', layer, "}]}"),
            3);
        flow.parameters().copy_from(flow.parameters() + (univariate().empty() ? 0.03 : 0.3) *
                                                            random(flow.parameters().shape(), 4));
        // umnn bounds its network's output with a kink at 0, across which quadrature is not exact
        // enough to be compared with differences. So keep the output positive.
        for (const auto& [key, values] : flow.named(flow.parameters())) {
            if (key.ends_with("integrand.3.bias")) values.fill(3);
        }
        return flow;
    }

    /// Inside the domain of every fixed map, and otherwise also in the tails.
    [[nodiscard]] Tensor points() const {
        return fixed_maps.contains(name()) ? tensor({0.1, 0.9, 0.5, 0.3, 0.7, 0.2}, {3, 2})
                                           : tensor({0.3, -0.8, -2.5, 1.4, 0.9, 2.7}, {3, 2});
    }
};

FOR_EACH_CASE(Catalogue, all_layers());

TEST_P(Catalogue, GoesThereAndBack) {
    const Flow flow = make();
    const Tensor context = random({3, 1}, 1);
    const Mapped there = flow.forward(points(), context);
    const Mapped back = flow.inverse(there.value, context);
    const double limit = tolerance(1e-4, name() == "continuous" ? 1e-8 : 1e-11);
    EXPECT_LT(max_error(back.value, points()), limit);
    EXPECT_LT(max_error(back.ladj, -there.ladj), limit);
}

TEST_P(Catalogue, MatchesFiniteDifferences) {
    if (single()) GTEST_SKIP() << "differences need float64";
    const Flow flow = make();
    const Tensor x = points().with_grad();
    const Tensor context = random({3, 1}, 1).with_grad();
    const auto column = [&](int i) {
        const Tensor step = 1e-6 * slice(eye(2, dtype, device), 0, i, i + 1);
        return (flow.forward(x + step, context).value - flow.forward(x - step, context).value) /
               2e-6;
    };
    const Tensor determinant = sum(column(0) * take(column(1), 1, {1, 0}) * tensor({1, -1}), 1);
    const Mapped there = flow.forward(x, context);
    EXPECT_LT(max_error(there.ladj, log(abs(determinant))), 1e-7);

    const Tensor z = there.value.clone().with_grad();
    const auto both = [](const Mapped& mapped) {
        return concatenate({mapped.value, expand_dims(mapped.ladj, 1)});
    };
    EXPECT_LT(gradient_error([&] { return both(flow.forward(x, context)); },
                             {x, context, flow.parameters()}),
              1e-6);
    EXPECT_LT(gradient_error([&] { return both(flow.inverse(z, context)); },
                             {z, context, flow.parameters()}),
              1e-6);
}

TEST_P(Catalogue, KeepsABadRowToItself) {
    const Flow flow = make();
    const Tensor context = random({1}, 1);
    for (const double bad : {not_a_number, infinity, -infinity}) {
        const Tensor x = concatenate({points(), tensor({0.5, bad}, {1, 2})}, 0);
        EXPECT_TRUE(
            same_bits(rows_of(flow.log_prob(x, context), 0, 3), flow.log_prob(points(), context)));
        EXPECT_TRUE(same_bits(rows_of(flow.inverse(x, context).value, 0, 3),
                              flow.inverse(points(), context).value));
        EXPECT_EQ(max_error(rows_of(flow.log_prob(x, context), 3, 1),
                            {std::isnan(bad) ? bad : -infinity}),
                  0);
    }
}

/// Builds the layer again from the flow's own tensors, with the tape's operations.
class Composer {
public:
    Composer(Flow flow, Tensor context) : flow_(std::move(flow)), context_(std::move(context)) {}

    [[nodiscard]] Tensor tensor(const std::string& name) const {
        const Tensor view = flow_.named(flow_.parameters()).at("transform.transforms.0." + name);
        const auto first = (static_cast<const char*>(view.bytes()) -
                            static_cast<const char*>(flow_.parameters().bytes())) /
                           static_cast<int>(size_of(view.dtype()));
        return reshape(slice(flow_.parameters(), 0, first, first + view.size()), view.shape());
    }

    [[nodiscard]] AnyTransform conditioned(const std::string& structure,
                                           const Univariate& univariate) const {
        const LazyTransform conditioner = [*this, structure, univariate](const Tensor& x) {
            Tensor first = tensor("hyper.0.weight");
            Tensor last = tensor("hyper.2.weight");
            const auto mask = [&](const std::vector<double>& cells, const Shape& shape) {
                return Tensor::from(cells, shape, x.dtype(), x.device());
            };
            if (structure == "autoregressive") {  // the units alternate between reading only the
                                                  // context, and the first feature too
                first = first * mask({0, 0, 1, 1, 0, 1, 0, 0, 1, 1, 0, 1}, {4, 3});
                last = reshape(
                    reshape(last, {2, -1, 4}) * mask({1, 0, 1, 0, 1, 1, 1, 1}, {2, 1, 4}), {-1, 4});
            }
            const Tensor hidden =
                tanh(matmul(structure == "elementwise" ? context_ : concatenate({x, context_}),
                            transpose(first)) +
                     tensor("hyper.0.bias"));
            return univariate.make(
                Parts(reshape(matmul(hidden, transpose(last)) + tensor("hyper.2.bias"),
                              {x.shape()[0], -1, univariate.parameters})));
        };
        if (structure == "coupling") return CouplingTransform(conditioner, {false, true});
        return AutoregressiveTransform(conditioner, structure == "elementwise" ? 1 : 2);
    }

private:
    Flow flow_;
    Tensor context_;
};

TEST_P(Catalogue, FusedMatchesComposed) {
    const Flow flow = make();
    const Tensor context = random({3, 1}, 1);
    const Composer composer(flow, context);
    std::optional<AnyTransform> composed;
    if (fixed_maps.contains(name())) composed = on_vectors(fixed_maps.at(name()));
    if (name() == "lu") composed = LULinearTransform(composer.tensor("LU"));
    if (name() == "rotation") composed = RotationTransform(composer.tensor("A"));
    if (name() == "permutation") composed = PermutationTransform({1, 0});
    if (name() == "continuous") {
        composed = FreeFormJacobianTransform(
            [&](const Tensor&, const Tensor& x) {
                const Tensor hidden = tanh(
                    matmul(concatenate({x, context}), transpose(composer.tensor("ode.0.weight"))) +
                    composer.tensor("ode.0.bias"));
                return matmul(hidden, transpose(composer.tensor("ode.2.weight"))) +
                       composer.tensor("ode.2.bias");
            },
            0, 1, {.fixed_steps = 4});
    }
    if (!univariate().empty()) {
        Univariate entry = univariates.at(univariate());
        const std::string network =
            univariate() == "mnn" ? "univariate.network." : "univariate.integrand.";
        // Each feature's own linear map. A coupling layer changes only the first feature.
        const auto linear = [&, network](int module, const Tensor& units, bool positive) {
            const auto own = [&](const char* part) {
                return rows_of(composer.tensor(message(network, module, part)), 0,
                               units.shape()[1]);
            };
            return sum((positive ? abs(own(".weight")) : own(".weight")) * expand_dims(units, -2),
                       -1) +
                   own(".bias");
        };
        if (univariate() == "mnn") {
            entry.make = [linear](Parts p) {
                return MonotonicTransform([linear, signal = p.next(2)](const Tensor& x) {
                    Tensor units = concatenate({expand_dims(x, -1), signal});
                    for (const int module : {0, 2}) {
                        units = linear(module, units, true);
                        const std::int64_t half = (units.shape()[-1] + 1) / 2;
                        units = concatenate({elu(slice(units, -1, 0, half)),
                                             -elu(-slice(units, -1, half, units.shape()[-1]))});
                    }
                    return squeeze(linear(4, units, true), -1);
                });
            };
        } else if (univariate() == "umnn") {
            entry.make = [linear](Parts p) {
                const UnconstrainedMonotonicTransform integral(
                    [linear, signal = p.next(2)](const Tensor& x) {
                        const Tensor units =
                            tanh(linear(0, concatenate({expand_dims(x, -1), signal}), false));
                        const Tensor centred = units - mean(units, -1, true);
                        const Tensor raw = squeeze(
                            linear(3, centred / sqrt(sum(square(centred), -1, true) / 11 + 1e-5),
                                   false),
                            -1);
                        return exp(raw / (1 + abs(raw / 7)));
                    });
                return ComposedTransform{integral, AdditiveTransform(p.one())};
            };
        }
        composed = composer.conditioned(layer_type(), entry);
    }
    if (!composed) GTEST_SKIP() << "its univariates, or its inner layer, are the cases";

    const Tensor x = points().with_grad();
    const Tensor z = flow.forward(x, context).value.clone().with_grad();
    for (const auto& [fused, plain, input] :
         {std::tuple{flow.forward(x, context), composed->call_and_ladj(x), x},
          {flow.inverse(z, context), composed->inv_and_ladj(z), z}}) {
        EXPECT_LT(max_error(fused.value, plain.value), tolerance(1e-4, 1e-11));
        EXPECT_LT(max_error(fused.ladj, plain.ladj), tolerance(1e-4, 1e-11));
        const std::vector<Tensor> by{input, flow.parameters()};
        EXPECT_LT(max_error(concatenate({reshape(grad({fused.value, fused.ladj}, by)[0], {-1}),
                                         grad({fused.value, fused.ladj}, by)[1]}),
                            concatenate({reshape(grad({plain.value, plain.ladj}, by)[0], {-1}),
                                         grad({plain.value, plain.ladj}, by)[1]})),
                  tolerance(2e-3, 1e-9));
    }
}

}  // namespace
}  // namespace flowgpu::testing
