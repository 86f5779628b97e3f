#include <set>

#include "src/compiler/compile.hpp"
#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

using compiler::Slot;

kernels::Program compile(const std::function<void(compiler::Builder&)>& write) {
    return compiler::compile({.gradients = true}, compiler::Gradients::all, Device::cpu(), write);
}

TEST(Panels, SkipTheZeroBlocksOfATriangularMatrix) {
    const kernels::Program program = compile([](compiler::Builder& builder) {
        const Slot out = builder.allocate(96);
        builder.product({96, 96,
                         [](int row, int column) {
                             return column <= row ? 96 * row + column : kernels::zero_source;
                         }},
                        builder.load(0, 96)[0], out);
        builder.store(1, {out});
    });
    EXPECT_LT(program.packings[0].weights.size(), 96 * 96 * 55 / 100);
}

// Threads add the partial gradients side by side, so two positions for one weight would be a race.
TEST(Panels, NameEachWeightOfTheGradientOnce) {
    const kernels::Program program = compile([](compiler::Builder& builder) {
        const Slot in = builder.load(0, 8)[0];
        for (const int inputs : {8, 5})
            builder.product({4, inputs, [](int row, int column) { return 8 * row + column; }}, in,
                            builder.allocate(4));
        builder.differentiate();
    });
    const kernels::Packing& packing = program.packings[0];
    std::multiset<kernels::Source> sources(packing.gradients.begin(), packing.gradients.end());
    sources.erase(kernels::zero_source);
    EXPECT_EQ(sources.size(), 32);
    EXPECT_EQ(
        std::ranges::count_if(packing.repeats, [](int next) { return next != kernels::none; }), 20);
}

}  // namespace
}  // namespace flowgpu::testing
