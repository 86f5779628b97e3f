#pragma once

// The rule by which a device's results are held against the CPU's. No fixed tolerance suits every
// row: next to a knot, a kink or a steep slope, one rounding changes a result by any amount. So
// the CPU repeats the work with its inputs and weights nudged by a few roundings, and each row may
// be off by a small multiple of how far it moves in those trials. No row is ignored for being the
// worst.

#include <cstdint>
#include <functional>
#include <vector>

#include "flowgpu/tensor.hpp"
#include "kernels/backend.hpp"

namespace flowgpu::compiler {

/// Rows of numbers on the host.
struct Table {
    std::int64_t width = 0;
    std::vector<double> values;
    /// It is a sum over the rows, such as a gradient of parameters, and is judged in short pieces.
    bool summed = false;

    static Table of_rows(const Tensor& tensor);
    static Table of_sums(const Tensor& tensor);
};

/// The results of one call. All that are not summed have the same rows.
using Tables = std::vector<Table>;

/// Whether a row is finite in all tables, and so far from overflow that it is in any order of sums.
bool is_moderate(const Tables& tables, std::int64_t row);

/// What the arithmetic of a correct device may differ by. All of these are relative.
struct Precision {
    double rounding;       ///< the spacing of numbers
    double nudge;          ///< what the roundings of a bijection add up to, with room to spare
    double product_nudge;  ///< the same for the operands of matrix products
    double floor;          ///< the error that any row is allowed

    static Precision of(const kernels::Usage& usage);
};

/// The random nudges of one trial. Trials come in pairs with opposite signs, so that one of the
/// two crosses a kink that lies close by.
class Nudges {
public:
    Nudges(int trial, const Precision& precision)
        : precision_(precision), state_(trial / 2), sign_(trial % 2 == 0 ? 1 : -1) {}

    /// Moves a trainable weight, or another operand of products.
    double weight(double value);
    /// Moves a number that reaches its bijection with all its bits, such as the mean of the data.
    double constant(double value);
    /// Moves the bound of a bijection, and all its knots and results with it.
    double bound(double value);
    /// Moves each column in proportion to its own spread, so that a far-off mean or a small scale
    /// does not excuse every result.
    Table rows(Table table);

private:
    /// From -1 to 1.
    double next();

    Precision precision_;
    std::uint64_t state_;
    double sign_;
};

/// The row of a table that comes closest to its limit, or goes furthest past it.
struct Verdict {
    std::int64_t row = 0;
    double error = 0;  ///< max |actual - expected| / (1 + max |expected|) over the row
    double limit = 0;

    [[nodiscard]] bool holds() const { return error <= limit; }
};

/// A verdict for each table. `trial(i)` gives the CPU's results under Nudges(i). Trials only widen
/// the limits, so no more are run than it takes to agree. Where the expected row is not moderate,
/// the actual one must not be either. A row that a trial moves by a large part of its own size, in
/// any table, may be anything.
std::vector<Verdict> judge(const Tables& actual, const Tables& expected, double floor,
                           const std::function<Tables(int trial)>& trial);

}  // namespace flowgpu::compiler
