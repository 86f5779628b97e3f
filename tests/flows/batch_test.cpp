// A row's result is its own: the batch around it, and the thread count, change none of its bits.

#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

const std::vector<std::string> cases{"nsf_residual",
                                     "nsf_two_passes",
                                     "nsf_narrow",
                                     "adjacency",
                                     "maf",
                                     "nice_layer_norm",
                                     "coupling_rqs",
                                     "spline_rotation_spline",
                                     "inverse_autoregressive",
                                     "cnf_one_hidden",
                                     "ncsf",
                                     "sospf",
                                     "bpf",
                                     "bernstein",
                                     "gf",
                                     "naf",
                                     "unaf",
                                     "gmm_full",
                                     "fixed_maps"};

class Batches : public CaseTest {
protected:
    using Results = std::vector<Tensor>;

    /// Everything that the flow gives for some of the rows.
    static Results evaluate(const Flow& flow, const Tensor& all_x, const Tensor& all_context,
                            std::int64_t first, std::int64_t count) {
        const Tensor x = rows_of(all_x, first, count);
        const Tensor context = rows_of(all_context, first, count);
        const Mapped forward = flow.forward(x, context);
        const Mapped draws{Tensor::empty(x.shape(), x.dtype(), x.device()),
                           Tensor::empty({count}, x.dtype(), x.device())};
        flow.with({.first_row = first}).sample_into(draws.value, draws.ladj, context, 1);
        return {
            flow.log_prob(x, context),      forward.value, forward.ladj, draws.value, draws.ladj,
            flow.score(x, context).gradient};
    }

    static void expect_rows(const Results& part, const Results& whole, std::int64_t first,
                            std::int64_t count) {
        for (std::size_t i = 0; i < whole.size(); ++i) {
            EXPECT_TRUE(same_bits(part[i], rows_of(whole[i], first, count)))
                << "result " << i << ", " << count << " rows from " << first;
        }
    }
};

FOR_EACH_CASE(Batches, cases);

TEST_P(Batches, OfAnySizeGiveTheSameBits) {
    const int rows =
        emulated() && (name().starts_with("cnf") || name().ends_with("naf")) ? 200 : 1000;
    const Flow flow = load_case(name(), {device, dtype});
    const Tensor x = random({rows, flow.features()}, 1);
    const Tensor context = random_context(flow, rows);
    const Results whole = evaluate(flow, x, context, 0, rows);
    for (const auto& [first, count] :
         {std::pair{5, 0}, {0, 1}, {rows - 1, 1}, {17, 3}, {40, 9}, {100, 63}, {3, 65}}) {
        expect_rows(evaluate(flow, x, context, first, count), whole, first, count);
    }
    if (device.kind() != Device::Kind::cpu) return;
    for (const int threads : {1, 2, 5})
        expect_rows(evaluate(flow, x.to(Device::cpu(threads)), context, 0, rows), whole, 0, rows);
}

TEST_P(Batches, OfDrawsAreTheSameWithoutTheirDensity) {
    if (name().starts_with("cnf")) GTEST_SKIP() << "the trace takes part in choosing the steps";
    const Flow flow = load_case(name(), {device, dtype});
    const Tensor context = random_context(flow, 1);
    EXPECT_TRUE(same_bits(flow.sample(70, context, 3), flow.sample_and_log_prob(70, context, 3).x));
}

TEST_P(Batches, AreNotChangedByABadRow) {
    const Flow flow = load_case(name(), {device, dtype});
    const Tensor x = random({20, flow.features()}, 1);
    const Tensor context = random_context(flow, 20);
    const Results clean = evaluate(flow, x, context, 0, 19);
    for (const double bad : {not_a_number, infinity}) {
        rows_of(x, 19, 1).fill(bad);
        if (context.defined()) rows_of(context, 19, 1).fill(bad);
        expect_rows(clean, evaluate(flow, x, context, 0, 20), 0, 19);
    }
}

ON_EVERY_BACKEND(Tiles);

TEST_P(Tiles, MoveRowsOfAnyWidthStrideAndAlignment) {
    constexpr int rows = 70;
    for (const int features : {1, 2, 3, 4, 7, 8, 12, 21}) {
        const Flow flow = Flow::standard_normal(features, {device, dtype});
        for (const auto& [offset, spare] : {std::pair{0, 0}, {4, 4}, {1, 3}, {0, 1}}) {
            const Shape padded{rows, offset + features + spare};
            const Tensor x = slice(random(padded, 1), 1, offset, offset + features);
            const Tensor room = Tensor::zeros(padded, dtype, device);
            const Tensor z = slice(room, 1, offset, offset + features);
            flow.forward_into(z, {}, x);
            EXPECT_TRUE(same_bits(z, x)) << features << " features at " << offset;
            z.fill(0);
            EXPECT_EQ(sum(abs(room)).item(), 0) << features << " features at " << offset;
        }
    }
}

/// The rows lie across 2^32, where their numbers carry into the second word of Philox's counter.
TEST(OneRow, DrawsWhatItDrawsInABatchThroughWideSweeps) {
    constexpr std::int64_t first = (std::int64_t{1} << 32) - 20;
    for (const char* keys : {R"("type": "MAF", "hidden_features": [300, 7, 150])",
                             R"("type": "NSF", "passes": 2, "activation": "tanh", "bias": false)",
                             R"("type": "NCSF", "passes": 13, "randperm": true, "residual": true)",
                             R"("type": "MAF", "hidden_features": [])"}) {
        for (const DType dtype : {DType::float32, DType::float64}) {
            const Flow flow =
                Flow::from_json(message(R"({"features": 41, )", keys, '}'),
                                {.device = Device::cpu(1), .dtype = dtype, .random_weights = true});
            const Tensor batch = flow.with({.first_row = first}).sample(40, {}, 1);
            for (const int row : {0, 19, 20, 39}) {
                EXPECT_TRUE(same_bits(flow.with({.first_row = first + row}).sample(1, {}, 1),
                                      rows_of(batch, row, 1)))
                    << keys << ", row " << row;
            }
        }
    }
}

/// The gradients of this flow outgrow the cache, so a large batch gets tall tiles.
TEST(TallTiles, GiveTheGradientOfShortOnes) {
    const Flow flow = Flow::from_json(
        R"({"type": "NICE", "features": 4, "transforms": 1, "hidden_features": [600, 600]})",
        {.device = Device::cpu(1), .dtype = DType::float64, .random_weights = true});
    const Tensor x = randn({300, 4}, 0, DType::float64);
    Tensor pieces = zeros_like(flow.parameters());
    for (int first = 0; first < 300; first += 20)
        pieces = pieces + grad(flow.log_prob(rows_of(x, first, 20)), flow.parameters());
    EXPECT_LT(relative_error(grad(flow.log_prob(x), flow.parameters()), pieces), 1e-13);
}

}  // namespace
}  // namespace flowgpu::testing
