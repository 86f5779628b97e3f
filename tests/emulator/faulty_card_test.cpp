// A card that computes wrong numbers is refused at the first use of each program.

#include "tests/emulator/emulator.hpp"
#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

class EmulatedFaultyCard : public OnBackend {
    void SetUp() override { start({Device::Kind::cuda, DType::float32}); }
    void TearDown() override { emulator::controls() = {}; }

protected:
    /// While one word of shared memory drifts, `call` must fail every time. Then it must recover.
    template <class Call>
    void expect_refusal(Call call) const {
        device.synchronize();
        emulator::controls().after_warp = [](std::span<const std::byte> shared_memory) {
            if (shared_memory.size() < 32 * sizeof(float)) return;
            reinterpret_cast<float*>(const_cast<std::byte*>(shared_memory.data()))[5] += 1e-3F;
        };
        for (int attempt = 0; attempt < 2; ++attempt)
            EXPECT_ERROR(DeviceError, call(), "does not agree with the CPU");
        emulator::controls() = {};
        EXPECT_TRUE(std::isfinite(sum(call()).item()));
    }
};

TEST_F(EmulatedFaultyCard, IsRefusedByAChain) {
    const Flow flow = make_flow(R"({"type": "NSF", "features": 2, "hidden_features": [8]})");
    const Tensor x = random({3, 2}, 1);
    expect_refusal([&] { return flow.log_prob(x); });
    expect_refusal([&] { return flow.score(x).gradient; });
    expect_refusal([&] { return grad(flow.log_prob(x), flow.parameters()); });
}

TEST_F(EmulatedFaultyCard, IsRefusedByASolver) {
    const Flow flow =
        make_flow(R"({"type": "CNF", "features": 2, "hidden_features": [8], "fixed_steps": 2})");
    const Tensor x = random({3, 2}, 1);
    expect_refusal([&] { return flow.forward(x).value; });
}

TEST_F(EmulatedFaultyCard, IsRefusedByAStandAloneBijection) {
    const Tensor x = random({3}, 1);
    // Threads remember these programs, so the bound is one that no other test has.
    expect_refusal([&] { return SoftclipTransform(3.21)(x); });
}

}  // namespace
}  // namespace flowgpu::testing
