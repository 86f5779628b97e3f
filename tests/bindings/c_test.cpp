#include "flowgpu/flowgpu.h"
#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

class CApi : public BackendTest {
protected:
    /// The reference case "maf", of 5 features and a context of 2.
    [[nodiscard]] std::shared_ptr<flowgpu_flow> open() const {
        const std::string name = device.name();
        const flowgpu_options options{name.c_str(), single() ? FLOWGPU_FLOAT32 : FLOWGPU_FLOAT64};
        flowgpu_flow* flow = nullptr;
        EXPECT_EQ(flowgpu_load(case_path("maf", ".json").c_str(),
                               case_path("maf", ".weights.safetensors").c_str(), &options, &flow),
                  FLOWGPU_OK);
        return {flow, flowgpu_free};
    }
};

INSTANTIATE_TEST_SUITE_P(On, CApi, ::testing::ValuesIn(all_backends()),
                         ::testing::PrintToStringParamName());

TEST_P(CApi, TakesUnalignedStridedRowsFromTheHostOrTheDevice) {
    const auto handle = open();
    const Flow flow = load_case("maf", {device, dtype});
    for (const Device& place : {device, Device::cpu()}) {
        const Tensor table = random({40, 9}, 1).to(place);
        const Tensor x = slice(table, 1, 1, 6);
        const Tensor context = slice(table, 1, 7, 9);
        const Tensor out = slice(Tensor::zeros({40, 7}, dtype, place), 1, 1, 6);
        const Tensor scalars = Tensor::zeros({40}, dtype, place);
        flowgpu_call call{.input_stride = 9, .context_stride = 9, .output_stride = 7};

        ASSERT_EQ(flowgpu_score(handle.get(), 40, x.bytes(), context.bytes(),
                                scalars.mutable_bytes(), out.mutable_bytes(), &call),
                  FLOWGPU_OK)
            << flowgpu_last_error();
        const Score score = flow.score(x.to(device), context.to(device));
        EXPECT_TRUE(same_bits(scalars, score.log_prob) && same_bits(out, score.gradient));

        ASSERT_EQ(flowgpu_inverse(handle.get(), 40, x.bytes(), context.bytes(), out.mutable_bytes(),
                                  nullptr, &call),
                  FLOWGPU_OK);
        EXPECT_TRUE(same_bits(out, flow.inverse(x.to(device), context.to(device)).value));

        call.context_rows = 4;
        call.seed = 3;
        ASSERT_EQ(
            flowgpu_sample(handle.get(), 40, context.bytes(), out.mutable_bytes(), nullptr, &call),
            FLOWGPU_OK);
        EXPECT_EQ(out.to_vector(),
                  flow.sample(10, rows_of(context, 0, 4).to(device), 3).to_vector());
    }
}

TEST_P(CApi, GivesTheTapesGradientsAndTakesItsSteps) {
    const auto handle = open();
    const Flow flow = load_case("maf", {device, dtype});
    const Tensor x = random({6, 5}, 1).with_grad();
    const Tensor context = random({6, 2}, 2).with_grad();
    const Tensor weights = abs(random({6}, 3));
    const std::vector<Tensor> found{zeros_like(x), zeros_like(context),
                                    zeros_like(flow.parameters())};
    ASSERT_EQ(flowgpu_gradients(handle.get(), FLOWGPU_FORWARD, 6, x.bytes(), context.bytes(),
                                x.bytes(), weights.bytes(), found[0].mutable_bytes(),
                                found[1].mutable_bytes(), found[2].mutable_bytes(), nullptr),
              FLOWGPU_OK)
        << flowgpu_last_error();
    const Mapped z = flow.forward(x, context);
    const std::vector<Tensor> expected =
        grad({z.value, z.ladj}, {x, context, flow.parameters()}, {{x, weights}});
    for (int i = 0; i < 3; ++i) EXPECT_TRUE(same_bits(found[i], expected[i])) << i;

    flowgpu_trainer* trainer = nullptr;
    double loss = 0;
    ASSERT_EQ(flowgpu_trainer_create(handle.get(), nullptr, &trainer), FLOWGPU_OK);
    EXPECT_EQ(
        flowgpu_train_step(trainer, 6, x.bytes(), context.bytes(), weights.bytes(), &loss, nullptr),
        FLOWGPU_OK)
        << flowgpu_last_error();
    EXPECT_EQ(flowgpu_apply_gradient(trainer, found[2].bytes()), FLOWGPU_OK);
    flowgpu_trainer_free(trainer);
    Adam adam({flow.parameters()}, {.clip_norm = 5});
    const Tensor expected_loss = negative_log_likelihood(flow, x, context, weights);
    adam.minimize(expected_loss);
    adam.step({found[2]});
    EXPECT_NEAR(loss, expected_loss.item(), 1e-4);
    ASSERT_EQ(flowgpu_get_parameters(handle.get(), found[2].mutable_bytes()), FLOWGPU_OK);
    EXPECT_LT(max_error(found[2], flow.parameters()), 1e-5);
}

TEST_P(CApi, ReportsErrorsByStatusAndMessage) {
    const auto handle = open();
    const auto says = [](const char* text) {
        return std::string(flowgpu_last_error()).find(text) != std::string::npos;
    };
    flowgpu_flow* flow = handle.get();
    EXPECT_TRUE(flowgpu_from_json(R"({"type": "NSF"})", nullptr, &flow) ==
                    FLOWGPU_DEFINITION_ERROR &&
                says("features") && flow == nullptr);
    EXPECT_TRUE(flowgpu_load("absent", nullptr, nullptr, &flow) == FLOWGPU_FILE_ERROR &&
                says("absent"));
    const Tensor x = random({2, 5}, 1);
    EXPECT_TRUE(flowgpu_log_prob(nullptr, 2, x.bytes(), nullptr, nullptr, nullptr) ==
                    FLOWGPU_ARGUMENT_ERROR &&
                says("the flow is null"));
    EXPECT_TRUE(flowgpu_log_prob(handle.get(), 2, x.bytes(), nullptr, nullptr, nullptr) ==
                    FLOWGPU_ARGUMENT_ERROR &&
                says("needs a context"));
    EXPECT_TRUE(flowgpu_log_prob(handle.get(), -1, x.bytes(), x.bytes(), nullptr, nullptr) ==
                    FLOWGPU_ARGUMENT_ERROR &&
                says("negative"));
    const flowgpu_call overlapping{.input_stride = 3};
    EXPECT_TRUE(flowgpu_log_prob(handle.get(), 2, x.bytes(), x.bytes(), nullptr, &overlapping) ==
                    FLOWGPU_ARGUMENT_ERROR &&
                says("stride of 3"));
    EXPECT_EQ(flowgpu_log_prob(handle.get(), 0, nullptr, nullptr, nullptr, nullptr), FLOWGPU_OK);
}

}  // namespace
}  // namespace flowgpu::testing
