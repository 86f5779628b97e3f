// The comparison at a program's first use: faults that it must find, and flows that it must pass.

#include "src/compiler/self_check.hpp"

#include "src/compiler/compile.hpp"
#include "src/flows/model.hpp"
#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

using compiler::Builder;
using compiler::Gradients;
using compiler::Slots;
using kernels::Launch;
namespace port = kernels::port;

constexpr int features = 3;

/// Stands between a launch and a right executable.
using Fault = std::function<void(const kernels::Executable& right, Launch launch)>;

class Faulty final : public kernels::Executable {
public:
    Faulty(const kernels::Executable& right, Fault fault)
        : right_(&right), fault_(std::move(fault)) {}

    void pack(const kernels::Weights& /*weights*/, const Device& /*device*/) override {}
    void run(const Launch& launch, const Device& /*device*/) const override {
        fault_(*right_, launch);
    }

private:
    const kernels::Executable* right_;
    Fault fault_;
};

class SelfCheck : public BackendTest {
protected:
    /// Loads the forward pass of a spline layer, with its backward pass if asked.
    void load(Gradients gradients, bool tf32) {
        const Flow flow = make_flow(
            message(R"({"type": "NSF", "hidden_features": [16], "features": )", features, '}'));
        parameters = std::make_unique<nn::Parameters>(0, nn::Parameters::Start::random);
        const auto layer =
            flow.model().recipe().layers[0].build({parameters.get(), "layer", features, 0});
        parameters->finish(dtype, device);
        const auto write = [layer](Builder& builder) {
            const Slots x = builder.load(port::in, features);
            const compiler::Slot ladj = builder.zeros(features);
            const Slots y = layer->emit(builder, {x, {}, ladj}, false);
            builder.store(port::out, y);
            builder.store(port::ladj, {builder.total(ladj, features, y, 0, false)});
            if (!builder.recording()) return;
            builder.load(port::g_out, builder.adjoints(y), true);
            builder.differentiate();
            builder.store(port::g_in, builder.adjoints(x));
        };
        subject_ = {{.dtype = dtype, .gradients = gradients != Gradients::none, .tf32 = tf32},
                    gradients,
                    write,
                    {},
                    parameters->flat(),
                    parameters->extras()};
        kernels::Program program = compiler::compile(subject_.usage, gradients, device, write);
        tiling_ = program.tiling;
        right_ = kernels::backend_of(device).load(std::move(program), subject_.usage, device);
        right_->pack(parameters->current(), device);
        EXPECT_EQ(find_difference(*right_, tiling_, subject_, device), std::nullopt);
    }

    [[nodiscard]] bool finds(const Fault& fault) const {
        return find_difference(Faulty(*right_, fault), tiling_, subject_, device).has_value();
    }

    [[nodiscard]] Tensor rows(const Launch& launch, int array) const {
        return Tensor::view(launch.arrays[array].data, dtype,
                            {launch.rows, launch.arrays[array].stride}, device);
    }

    /// Replaces each number of an output by `change(number, its row, the same number of x)`.
    [[nodiscard]] Fault changing(int array,
                                 const std::function<double(double, int, double)>& change) const {
        return [=, this](const kernels::Executable& right, const Launch& launch) {
            right.run(launch, device);
            const Tensor output = rows(launch, array);
            const std::vector<double> x = rows(launch, port::in).to_vector();
            std::vector<double> values = output.to_vector();
            for (int i = 0; i < std::ssize(values); ++i)
                values[i] = change(values[i], i / features, x[i]);
            output.copy_from(tensor(values, output.shape()));
        };
    }

    std::unique_ptr<nn::Parameters> parameters;

private:
    compiler::Subject subject_;
    kernels::Tiling tiling_{};
    std::unique_ptr<kernels::Executable> right_;
};

INSTANTIATE_TEST_SUITE_P(On, SelfCheck, ::testing::ValuesIn(all_backends()),
                         ::testing::PrintToStringParamName());

TEST_P(SelfCheck, FindsAnyOneLaneThatIsSlightlyOff) {
    load(Gradients::none, true);
    for (int lane = 0; lane < 32; ++lane) {
        EXPECT_TRUE(finds(changing(port::out, [=](double y, int row, double) {
            return row == lane ? y * 1.00001 : y;
        }))) << lane;
    }
}

TEST_P(SelfCheck, FindsErrorsThatAllLanesShare) {
    load(Gradients::none, false);
    EXPECT_TRUE(finds(changing(port::out, [](double y, int, double) { return y + 1e-3; })));
    EXPECT_TRUE(finds(changing(port::out, [](double y, int, double x) {
        return std::abs(x) > 1e3 ? y * 1.001 : y;
    }))) << "only in the tails";
    EXPECT_TRUE(finds(changing(port::out, [](double y, int, double x) {
        return std::abs(x) == 5 ? not_a_number : y;
    }))) << "only on the bound";
    EXPECT_TRUE(finds([&](const kernels::Executable& right, Launch launch) {
        launch.arrays[port::ladj] = {};
        right.run(launch, device);
    })) << "an output is left unwritten";
    EXPECT_TRUE(finds([&](const kernels::Executable& right, const Launch& launch) {
        right.run(launch, device);
        const Tensor ladj = rows(launch, port::ladj);
        ladj.copy_from(ladj + 0 * sum(ladj));
    })) << "NaN spreads to other rows";
}

TEST_P(SelfCheck, FindsZeroAndScaledGradients) {
    for (const bool tf32 : {false, true}) {
        load(Gradients::all, tf32);
        for (const double factor : {0.0, tf32 ? 0.9 : 0.999}) {
            EXPECT_TRUE(finds(changing(port::g_in, [=](double g, int, double) {
                return g * factor;
            }))) << factor;
            EXPECT_TRUE(finds([&](const kernels::Executable& right, const Launch& launch) {
                right.run(launch, device);
                const Tensor sums = Tensor::view(launch.gradients.parameters, dtype,
                                                 parameters->flat().shape(), device);
                sums.copy_from(sums * factor);
            })) << factor;
        }
    }
}

TEST_P(SelfCheck, PassesARightCardWhateverTheWeights) {
    if (device.kind() == Device::Kind::cpu) GTEST_SKIP() << "flows check only a GPU";
    for (const double scale : {1e-6, 30.0, 1e6, not_a_number}) {
        for (const bool tf32 : {false, true}) {
            if (tf32 && !single()) continue;
            const Flow flow = Flow::from_json(
                R"({"type": "NSF", "features": 3, "transforms": 2, "hidden_features": [8, 8]})",
                {.device = device, .dtype = dtype, .tf32 = tf32, .random_weights = true});
            flow.parameters().copy_from(flow.parameters().detach() * scale);
            EXPECT_NO_THROW(
                static_cast<void>(grad(flow.log_prob(flow.sample(1)), flow.parameters())))
                << scale << ", tf32: " << tf32;
        }
    }
}

}  // namespace
}  // namespace flowgpu::testing
