#include "kernels/math/normal.hpp"
#include "kernels/math/random.hpp"
#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

// The known-answer vectors that Random123 publishes for Philox4x32-10.
TEST(Philox, GivesThePublishedBits) {
    const auto words = [](kernels::RandomBits bits) {
        return std::vector{bits.a, bits.b, bits.c, bits.d};
    };
    const auto philox = [](kernels::FourWords<std::uint64_t> counter, std::uint64_t key) {
        return kernels::low_halves(kernels::philox(counter, key));
    };
    EXPECT_EQ(words(philox({0, 0, 0, 0}, 0)),
              words({0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
    EXPECT_EQ(words(philox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, 0x299f31d0a4093822)),
              words({0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST(Philox, UniformNumbersStayInsideTheInterval) {
    EXPECT_GT(kernels::unit_interval<float>(0, 0), 0);
    EXPECT_LT(kernels::unit_interval<float>(~0U, ~0U), 1);
    EXPECT_LT(kernels::unit_interval<double>(~0U, ~0U), 1);
}

TEST(NormalTail, MatchesErfcFarOut) {
    for (int i = 0; i < 300; ++i) {
        const long double x = i / 8.0L;
        const auto expected =
            static_cast<double>(std::erfc(x / std::sqrt(2.0L)) / 2 * std::exp(x * x / 2));
        EXPECT_NEAR(kernels::scaled_normal_tail(i / 8.0) / expected, 1, 2e-15);
        EXPECT_NEAR(kernels::scaled_normal_tail(static_cast<float>(i) / 8) / expected, 1, 5e-7);
    }
}

}  // namespace
}  // namespace flowgpu::testing
