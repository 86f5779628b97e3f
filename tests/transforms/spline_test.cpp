#include <algorithm>
#include <numeric>

#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

ON_EVERY_BACKEND(Splines);

/// The knots of one axis by the formulas of the paper, in float64.
std::vector<double> knots(const double* raw, int bins) {
    std::vector<double> sums{0};
    for (int k = 0; k < bins; ++k)
        sums.push_back(sums.back() +
                       std::exp(raw[k] / (1 + std::abs(2 * raw[k] / std::log(1e-3)))));
    const double total = sums.back();
    for (double& sum : sums) sum = 10 * sum / total - 5;
    return sums;
}

TEST_P(Splines, PassThroughTheirKnotsForAnyBinCount) {
    for (const int bins : {1, 2, 3, 8, 33, 256}) {
        const Tensor widths = random({bins}, 1);
        const Tensor heights = random({bins}, 2);
        const Tensor derivatives = random({bins - 1}, 3);
        const MonotonicRQSTransform spline(widths, heights, derivatives);
        const std::vector<double> x = knots(widths.to_vector().data(), bins);
        const std::vector<double> y = knots(heights.to_vector().data(), bins);
        std::vector<double> ladj{0};
        for (const double raw : derivatives.to_vector())
            ladj.push_back(raw / (1 + std::abs(raw / std::log(1e-3))));
        ladj.push_back(0);
        const Mapped mapped = spline.call_and_ladj(tensor(x));
        EXPECT_LT(max_error(mapped.value, y), tolerance(5e-5, 1e-12)) << bins;
        EXPECT_LT(max_error(mapped.ladj, ladj), tolerance(2e-4 * bins, 1e-10)) << bins;
        EXPECT_LT(max_error(spline.inv(tensor(y)), x), tolerance(5e-5, 1e-12)) << bins;
    }
}

TEST_P(Splines, InvertWhereTheTextbookDiscriminantGoesNegative) {
    const MonotonicRQSTransform spline(tensor({5, -5, 5}), tensor({-5, 5, -5}), tensor({0, -5}));
    const Tensor y = tensor({4.8373313F});
    const Mapped x = spline.inv_and_ladj(y);
    EXPECT_NEAR(x.value.item(), 0.0416742, tolerance(5e-5, 2e-7));
    EXPECT_NEAR(spline(x.value).item(), y.item(), tolerance(2e-6, 1e-14));
}

TEST_P(Splines, HaveSmallBackwardErrorAtSteepKnots) {
    constexpr int bins = 8;
    constexpr int rows = 1000;
    const Tensor heights = random({rows, bins}, 2, 10);
    const MonotonicRQSTransform spline(random({rows, bins}, 1, 10), heights,
                                       random({rows, bins - 1}, 3, 10));
    const std::vector<double> raw = heights.to_vector();
    std::vector<double> at_knots(rows);
    for (std::size_t row = 0; row < rows; ++row)
        at_knots[row] = knots(&raw[row * bins], bins)[row % (bins + 1)];
    const Tensor y = tensor(at_knots);
    const std::vector<double> x = spline.inv(y).to_vector();

    // y lies between the images of x's close neighbours, whatever the slope there is.
    const double step = tolerance(4e-6, 8e-15);
    const auto image = [&](double shift) {
        std::vector<double> moved = x;
        for (double& value : moved) value += shift;
        return spline(tensor(moved)).to_vector();
    };
    const std::vector<double> below = image(-step);
    const std::vector<double> above = image(step);
    for (int row = 0; row < rows; ++row) {
        ASSERT_LE(below[row], at_knots[row] + step) << row;
        ASSERT_GE(above[row], at_knots[row] - step) << row;
    }
}

TEST_P(Splines, AreTheIdentityFromTheBoundOutward) {
    const MonotonicRQSTransform spline(random({200, 1, 8}, 1, 10), random({200, 1, 8}, 2, 10),
                                       random({200, 1, 7}, 3, 10));
    const std::vector<double> points{-infinity, -1e30F, -5, 5, 7, infinity};
    std::vector<double> expected;
    for (int row = 0; row < 200; ++row)
        expected.insert(expected.end(), points.begin(), points.end());
    for (const Mapped& mapped :
         {spline.call_and_ladj(tensor(points)), spline.inv_and_ladj(tensor(points))}) {
        EXPECT_EQ(mapped.value.to_vector(), expected);
        EXPECT_EQ(mapped.ladj.to_vector(), std::vector<double>(expected.size(), 0));
    }
}

TEST_P(Splines, GiveNaNForNaN) {
    const Mapped mapped = MonotonicRQSTransform(random({4}, 1), random({4}, 2), random({3}, 3))
                              .call_and_ladj(tensor({not_a_number}));
    EXPECT_TRUE(std::isnan(mapped.value.item()));
    EXPECT_TRUE(std::isnan(mapped.ladj.item()));
}

TEST_P(Splines, RejectWrongParameters) {
    const Tensor eight = random({3, 8}, 1);
    EXPECT_ERROR(ShapeError, MonotonicRQSTransform(eight, eight, eight),
                 "derivatives has the shape (3, 8), but must end in (7)");
    EXPECT_ERROR(ShapeError, MonotonicRQSTransform(random({257}, 1), eight, eight),
                 "from 1 to 256");
    EXPECT_ERROR(ArgumentError, MonotonicRQSTransform(eight, eight, random({7}, 1), -1), "bound");
    EXPECT_ERROR(ShapeError, MonotonicRQSTransform(eight, eight, random({7}, 1))(random({4}, 1)),
                 "do not broadcast");
}

TEST_P(Splines, AffineAndAdditiveMatchTheirFormulas) {
    const double a = 2 / (1 + 2 / std::log(1e3));
    const Mapped mapped = MonotonicAffineTransform(tensor({1, -1}), tensor({0, 2}))
                              .call_and_ladj(tensor({1, 2, 3, 4}, {2, 2}));
    EXPECT_LT(max_error(mapped.value, {2, 2 * std::exp(a) - 1, 4, 4 * std::exp(a) - 1}),
              tolerance(1e-6, 1e-14));
    EXPECT_LT(max_error(mapped.ladj, {0, a, 0, a}), tolerance(1e-6, 1e-14));
    EXPECT_EQ(AdditiveTransform(tensor({1, 2}, {2, 1})).inv(tensor({5, 7})).to_vector(),
              (std::vector<double>{4, 6, 3, 5}));
}

}  // namespace
}  // namespace flowgpu::testing
