#include "src/compiler/verdict.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

namespace flowgpu::compiler {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr int most_trials = 32;
/// A row may be off by this many times the furthest that a trial has moved it.
constexpr double margin = 4;

std::int64_t row_count(const Table& table) {
    return table.width == 0 ? 0 : kernels::ceil_div(std::ssize(table.values), table.width);
}

std::span<const double> row_of(const Table& table, std::int64_t row) {
    const std::span rest = std::span(table.values).subspan(row * table.width);
    return rest.first(std::min(std::ssize(rest), table.width));
}

bool all_moderate(std::span<const double> values) {
    return std::ranges::all_of(values, [](double value) { return std::abs(value) < 1e30; });
}

/// One infinity can turn the rest of its row to NaN or not, depending on which zero weights a
/// tiling multiplies it by. So a row that has overflowed says only that it has.
double distance(const Tables& actual, const Tables& expected, std::size_t table, std::int64_t row) {
    const auto moderate = [&](const Tables& tables) {
        return tables[table].summed ? all_moderate(row_of(tables[table], row))
                                    : is_moderate(tables, row);
    };
    if (moderate(actual) != moderate(expected)) return infinity;
    if (!moderate(expected)) return 0;
    const std::span a = row_of(actual[table], row);
    const std::span b = row_of(expected[table], row);
    double difference = 0;
    double size = 0;
    for (std::size_t i = 0; i < a.size(); ++i) {
        difference = std::max(difference, std::abs(a[i] - b[i]));
        size = std::max(size, std::abs(b[i]));
    }
    return difference / (1 + size);
}

Verdict worst_of(const std::vector<Verdict>& rows, double floor) {
    Verdict worst{.limit = floor};
    for (const Verdict& row : rows) {
        if (row.limit < infinity && row.error / row.limit > worst.error / worst.limit) worst = row;
    }
    return worst;
}

}  // namespace

Table Table::of_rows(const Tensor& tensor) {
    return {tensor.size() / tensor.shape()[0], tensor.to_vector()};
}

Table Table::of_sums(const Tensor& tensor) {
    // Short enough that one layer's large gradients do not hide another's small ones.
    constexpr std::int64_t piece = 256;
    return {piece, tensor.to_vector(), true};
}

bool is_moderate(const Tables& tables, std::int64_t row) {
    return std::ranges::all_of(tables, [&](const Table& table) {
        return table.summed || all_moderate(row_of(table, row));
    });
}

Precision Precision::of(const kernels::Usage& usage) {
    constexpr double in_single = 0x1p-21;
    const double nudge = usage.dtype == DType::float32 ? in_single : 0x1p-50;
    if (usage.dtype == DType::float64 && !usage.mixed) return {nudge, nudge, 1e-9};
    return usage.tf32 ? Precision{nudge, 0x1p-9, 5e-3} : Precision{nudge, in_single, 1e-4};
}

double Nudges::operator()(double value, double relative, double absolute) {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;  // Knuth's MMIX generator
    const double unit = static_cast<double>(static_cast<std::int64_t>(state_)) * 0x1p-63;
    return value + sign_ * unit * (relative * std::abs(value) + absolute);
}

std::vector<Verdict> judge(const Tables& actual, const Tables& expected, double floor,
                           const std::function<Tables(int trial)>& trial) {
    std::vector<std::vector<Verdict>> rows(expected.size());
    for (std::size_t table = 0; table < rows.size(); ++table) {
        for (std::int64_t row = 0; row < row_count(expected[table]); ++row)
            rows[table].push_back({row, distance(actual, expected, table, row), floor});
    }
    std::vector<Verdict> verdicts(rows.size());
    for (int trials = 0;; ++trials) {
        for (std::size_t table = 0; table < rows.size(); ++table)
            verdicts[table] = worst_of(rows[table], floor);
        if (trials == most_trials || std::ranges::all_of(verdicts, &Verdict::holds))
            return verdicts;
        const Tables moved = trial(trials);
        for (std::size_t table = 0; table < rows.size(); ++table) {
            for (Verdict& row : rows[table]) {
                const double spread = distance(moved, expected, table, row.row);
                row.limit = std::max(row.limit, floor + margin * spread);
            }
        }
    }
}

}  // namespace flowgpu::compiler
