// Zuko's own results, within the tolerances of README.md in this folder.

#include "src/io/safetensors.hpp"
#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

class Reference : public CaseTest {
protected:
    struct Tolerances {
        double log_prob, forward, inverse, gradient, reverse_gradient;
    };

    static bool is_continuous() { return name().starts_with("cnf"); }

    [[nodiscard]] Tolerances limits() const {
        if (is_continuous())
            return single() ? Tolerances{3e-4, 1e-3, 1e-3, 1e-2, 1e-2}
                            : Tolerances{1e-5, 1e-5, 1e-5, 1e-3, 1e-3};
        if (!single()) return {1e-8, 1e-8, 1e-7, 1e-6, 1e-6};
        if (name() == "nsf_residual") return {5e-5, 1e-4, 4e-3, 2e-4, 3e-2};
        return {5e-5, 1e-4, 3e-4, 2e-4, 2e-3};
    }

    [[nodiscard]] Flow load() const {
        if (single() || !is_continuous()) return load_case(name(), {device, dtype});
        const Scratch scratch;
        const std::string tight =
            R"({"atol": 1e-10, "rtol": 1e-10, )" + read_file(case_path(name(), ".json")).substr(1);
        return Flow::load(scratch.write("tight.json", tight),
                          case_path(name(), ".weights.safetensors"), {device, dtype});
    }

    /// In float64 on the host.
    [[nodiscard]] Tensor expected(const std::string& key) const {
        const nn::Record& record = records_.at(key);
        return Tensor::from(record.values, record.shape, DType::float64);
    }
    /// On the back end, or undefined if the case has none.
    [[nodiscard]] Tensor input(const std::string& key) const {
        return records_.contains(key) ? expected(key).to(dtype).to(device) : Tensor();
    }

    /// Each tensor of a flat gradient against the case's `prefix`.
    void expect_gradient(const Flow& flow, const Tensor& flat, const std::string& prefix,
                         double limit) const {
        const auto gradients = flow.named(flat);
        EXPECT_EQ(gradients.size(), std::ranges::count_if(records_, [&](const auto& item) {
                      return item.first.starts_with(prefix);
                  }));
        for (const auto& [key, gradient] : gradients)
            EXPECT_LE(relative_error(gradient, expected(prefix + key)), limit) << prefix << key;
    }

private:
    nn::Records records_ = io::read_safetensors(case_path(name(), ".expected.safetensors")).tensors;
};

FOR_EACH_CASE(Reference, case_names());

TEST_P(Reference, Values) {
    const Flow flow = load();
    EXPECT_LE(max_error(flow.log_prob(input("x"), input("c")), expected("log_prob")),
              limits().log_prob);

    if (!input("z").defined()) return;  // a mixture has no transform

    const Mapped forward = flow.forward(input("x"), input("c"));
    EXPECT_LE(max_error(forward.value, expected("z")), limits().forward);
    EXPECT_LE(max_error(forward.ladj, expected("ladj")), limits().forward);

    const Mapped inverse = flow.inverse(input("z"), input("c"));
    EXPECT_LE(max_error(inverse.value, expected("x")), limits().inverse);
    EXPECT_LE(max_error(inverse.ladj, -expected("ladj")), limits().inverse);
}

TEST_P(Reference, Gradients) {
    const Flow flow = load();
    const Tensor x = input("x").with_grad();
    const Tensor c = flow.context() > 0 ? input("c").with_grad() : Tensor();
    backward(sum(flow.log_prob(x, c)));
    EXPECT_LE(relative_error(x.grad(), expected("score.x")), limits().gradient);
    EXPECT_LE(c.defined() ? relative_error(c.grad(), expected("score.c")) : 0, limits().gradient);
    expect_gradient(flow, flow.parameters().grad() / -x.shape()[0], "nll_grad.", limits().gradient);
    if (!is_continuous()) {  // it has a kernel of its own, where an ODE's is the tape again
        EXPECT_LE(relative_error(flow.score(x, c).gradient, expected("score.x")),
                  limits().gradient);
    }
    EXPECT_LE(relative_error(flow.score(rows_of(x, 2, 1), rows_of(c, 2, 1)).gradient,
                             rows_of(x.grad(), 2, 1)),
              1e-5);

    if (!input("z").defined()) return;
    const Mapped inverse = flow.inverse(input("z"), c);
    expect_gradient(
        flow, grad(mean(0.5 * sum(square(inverse.value), -1) - inverse.ladj), flow.parameters()),
        "reverse_grad.", limits().reverse_gradient);
}

TEST_P(Reference, InMixedPrecision) {
    if (single() || is_continuous())
        GTEST_SKIP() << "mixed precision is for the conditioners of a float64 flow";
    const Flow flow = load_case(name(), {.device = device, .mixed_precision = true});
    const Tensor log_prob = flow.log_prob(input("x"), input("c"));
    EXPECT_LE(max_error(log_prob, expected("log_prob")), 5e-5);
    expect_gradient(flow, grad(-mean(log_prob), flow.parameters()), "nll_grad.", 2e-4);
    EXPECT_LE(relative_error(flow.score(input("x"), input("c")).gradient, expected("score.x")),
              2e-4);
    if (!input("z").defined()) return;
    // The networks give the same bits both ways, unless their float32 inputs differ.
    const Tensor z = flow.forward(input("x"), input("c")).value;
    EXPECT_LE(max_error(flow.inverse(z, input("c")).value, expected("x")), 1e-9);
}

TEST_P(Reference, SurvivesSavingAndLoading) {
    const Scratch scratch;
    const Flow flow = load();
    flow.save(scratch / "model.safetensors");
    const Flow again = Flow::load(scratch / "model.safetensors", {device});
    EXPECT_EQ(again.dtype(), dtype);
    EXPECT_EQ(again.definition(), flow.definition());
    const Tensor x = rows_of(input("x"), 0, 4);
    const Tensor c = rows_of(input("c"), 0, 4);
    EXPECT_TRUE(same_bits(again.log_prob(x, c), flow.log_prob(x, c)));
}

}  // namespace
}  // namespace flowgpu::testing
