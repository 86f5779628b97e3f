#include "kernels/warp/bits.hpp"

#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

using kernels::half_of;
using kernels::value_of_half;

TEST(Halves, HaveTheValuesOfTheStandardAndRoundToTheNearestEven) {
    for (unsigned half = 0; half < 0x7C00U; ++half) {
        const int exponent = static_cast<int>(half >> 10U);
        const float value = std::ldexp(static_cast<float>(half % 1024 + (exponent > 0 ? 1024 : 0)),
                                       std::max(exponent, 1) - 25);
        ASSERT_EQ(value_of_half(half), value);
        ASSERT_EQ(half_of(-value), half | 0x8000U);
        const float middle = value + std::ldexp(0.5F, std::max(exponent, 1) - 25);
        ASSERT_EQ(half_of(std::nextafter(middle, 0.0F)), half);
        ASSERT_EQ(half_of(middle), half + half % 2);
        ASSERT_EQ(half_of(std::nextafter(middle, 1e9F)), half + 1);
    }
    EXPECT_EQ(value_of_half(half_of(-1e9F)), -infinity);
    EXPECT_TRUE(std::isnan(value_of_half(half_of(std::nanf("")))));
}

}  // namespace
}  // namespace flowgpu::testing
