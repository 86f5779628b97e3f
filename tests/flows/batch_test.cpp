// A row's result is its own: the batch around it, and the thread count, change none of its bits.

#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

const std::vector<std::string> cases{"nsf_residual",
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

}  // namespace
}  // namespace flowgpu::testing
