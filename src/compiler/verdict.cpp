#include "src/compiler/verdict.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

namespace flowgpu::compiler {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr int most_trials = 32;

/// What a row may be off by, if a trial has moved it by `spread`. As the spread nears the size of
/// the row itself, its errors become heavy-tailed, and no number of trials would bound them.
double allowance(double spread) {
    constexpr double margin = 4;
    return margin * spread < 1 ? margin * spread / (1 - margin * spread) : infinity;
}

/// Of the finite values, or 0 if there are none.
double median(std::vector<double> values) {
    std::erase_if(values, [](double value) { return !std::isfinite(value); });
    std::ranges::sort(values);
    return values.empty() ? 0 : values[values.size() / 2];
}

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
    constexpr Precision single{0x1p-23, 0x1p-18, 0x1p-18, 1e-4};
    constexpr Precision twice{0x1p-52, 0x1p-45, 0x1p-45, 1e-9};
    Precision precision = usage.dtype == DType::float32 ? single : twice;
    if (usage.dtype == DType::float64 && !usage.mixed) return precision;
    precision.product_nudge = usage.tf32 ? 0x1p-8 : single.product_nudge;
    precision.floor = usage.tf32 ? 5e-3 : single.floor;
    return precision;
}

double Nudges::next() {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;  // Knuth's MMIX generator
    return sign_ * static_cast<double>(static_cast<std::int64_t>(state_)) * 0x1p-63;
}

double Nudges::weight(double value) {
    // Weights near 0 still place knots, whose roundings are those of numbers near 1.
    return value + next() * (precision_.product_nudge * std::abs(value) + precision_.nudge);
}

double Nudges::constant(double value) { return value + next() * precision_.rounding * value; }

double Nudges::bound(double value) { return value + next() * precision_.nudge * value; }

Table Nudges::rows(Table table) {
    std::vector<double> column(row_count(table));
    for (std::int64_t k = 0; k < table.width; ++k) {
        for (std::int64_t row = 0; row < std::ssize(column); ++row)
            column[row] = row_of(table, row)[k];
        const double centre = median(column);
        for (double& value : column) value = std::abs(value - centre);
        const double spread = median(column);
        for (std::int64_t row = 0; row < std::ssize(column); ++row) {
            double& value = table.values[row * table.width + k];
            if (!std::isfinite(value)) continue;
            value += next() * (precision_.nudge * (column[row] + spread) +
                               precision_.rounding * std::abs(value));
        }
    }
    return table;
}

std::vector<Verdict> judge(const Tables& actual, const Tables& expected, double floor,
                           const std::function<Tables(int trial)>& trial) {
    std::vector<std::vector<Verdict>> rows(expected.size());
    for (std::size_t table = 0; table < rows.size(); ++table) {
        for (std::int64_t row = 0; row < row_count(expected[table]); ++row)
            rows[table].push_back({row, distance(actual, expected, table, row), floor});
    }
    const auto give_up = [&](std::int64_t row) {
        for (std::size_t table = 0; table < rows.size(); ++table) {
            if (!expected[table].summed) rows[table][row].limit = infinity;
        }
    };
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
                row.limit = std::max(row.limit, floor + allowance(spread));
                if (row.limit == infinity && !expected[table].summed) give_up(row.row);
            }
        }
    }
}

}  // namespace flowgpu::compiler
