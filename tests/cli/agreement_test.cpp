// Faults planted in the results that `flowgpu check` judges.

#include "src/cli/agreement.hpp"

#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

using cli::Measurement;
using compiler::Table;

ON_EVERY_BACKEND(Agreement);

constexpr const char* definition =
    R"({"type": "NSF", "features": 3, "context": 2, "transforms": 2, "hidden_features": [16]})";

/// The names of the quantities that fail, one after another.
std::string failures(const Flow& flow, const Measurement& measurement, bool tf32) {
    std::string names;
    for (const cli::Agreement& agreement : compare_with_float64(flow, measurement, tf32))
        names += agreement.holds() ? "" : agreement.quantity;
    return names;
}

TEST_P(Agreement, FailsOnOneLaneThatIsSlightlyOff) {
    const Flow flow = make_flow(definition);
    const Measurement right(flow, 32);
    EXPECT_EQ(failures(flow, right, false), "");
    for (const char* quantity : {"log_prob", "z", "ladj", "inverse", "sample", "score"}) {
        for (const double fault : {1e-3, not_a_number}) {
            Measurement wrong = right;
            Table& table = wrong.results.at(quantity);
            for (std::int64_t i = 21 * table.width; i < 22 * table.width; ++i)
                table.values[i] += fault * (1 + std::abs(table.values[i]));
            EXPECT_EQ(failures(flow, wrong, false), quantity) << fault;
        }
    }
}

TEST_P(Agreement, FailsOnAZeroOrScaledGradient) {
    for (const bool tf32 : {false, true}) {
        const Flow flow = Flow::from_json(
            definition, {.device = device, .dtype = dtype, .tf32 = tf32, .random_weights = true});
        const Measurement right(flow, 32);
        EXPECT_EQ(failures(flow, right, tf32), "");
        for (const char* quantity : {"score", "gradient"}) {
            for (const double factor : {0.0, tf32 ? 0.8 : 0.999}) {
                Measurement wrong = right;
                for (double& value : wrong.results.at(quantity).values) value *= factor;
                EXPECT_EQ(failures(flow, wrong, tf32), quantity) << factor << ", tf32: " << tf32;
            }
        }
    }
}

}  // namespace
}  // namespace flowgpu::testing
