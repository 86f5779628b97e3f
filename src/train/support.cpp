#include "src/train/support.hpp"

#include <cmath>
#include <iomanip>

#include "src/autodiff/recording.hpp"

namespace flowgpu::train {
namespace {

std::string place(const Table& table, std::int64_t row) {
    return message("row ", table.numbers[row], " of the ", table.which, " data");
}

std::string cell(const Flow& flow, const Table& table, std::int64_t row, std::int64_t column) {
    const Tensor value = slice(slice(table.rows, 0, row, row + 1), 1, column, column + 1);
    return message(std::setprecision(flow.dtype() == DType::float32 ? 7 : 15),
                   flows::column_label(flow.column_names(), column), " holds ", value.item());
}

void check_bounds(const Flow& flow, const Table& table) {
    with_type(flow.dtype(), [&]<class T>() {
        for (int column = 0; column < flow.features(); ++column) {
            const flows::Bounds bounds = flow.model().scalings().x.columns[column].closed_bounds();
            const T* values = table.rows.data<T>() + column;
            for (std::int64_t row = 0; bounds.any() && row < table.size(); ++row) {
                const T value = values[row * table.rows.shape()[1]];
                if (value >= static_cast<T>(bounds.lower) && value <= static_cast<T>(bounds.upper))
                    continue;
                throw ArgumentError(message(std::setprecision(15), place(table, row),
                                            " lies outside the bounds [", bounds.lower, ", ",
                                            bounds.upper, "]: ", cell(flow, table, row, column)));
            }
        }
    });
}

/// The positions of the rows without a finite log density.
std::vector<std::int64_t> failing_rows(const Flow& flow, const Tensor& x, const Tensor& context) {
    const std::vector<double> values = flow.log_prob(x, context).to_vector();
    std::vector<std::int64_t> rows;
    for (std::int64_t row = 0; row < std::ssize(values); ++row) {
        if (!std::isfinite(values[row])) rows.push_back(row);
    }
    return rows;
}

}  // namespace

void check_support(const Flow& flow, const Table& table) {
    if (table.size() == 0) return;
    check_bounds(flow, table);
    if (flow.model().recipe().is_unrestricted()) return;

    const int features = flow.features();
    const Tensor rows = table.rows.to(flow.device());
    const Tensor x = slice(rows, 1, 0, features);
    const Tensor contexts = slice(rows, 1, features, -1);
    const std::vector<std::int64_t> outside = failing_rows(flow, x, contexts);
    if (outside.empty()) return;
    // A column is to blame if its value alone takes one of the flow's own draws outside.
    const std::int64_t row = outside.front();
    const Tensor context = slice(contexts, 0, row, row + 1);
    const Tensor draw = Tensor::empty({1, features}, flow.dtype(), flow.device());
    flow.sample_into(draw, {}, context);
    const std::vector<std::int64_t> blamed = failing_rows(
        flow, where(eye(features, flow.dtype(), flow.device()), slice(x, 0, row, row + 1), draw),
        context);
    throw ArgumentError(
        message(place(table, row), " lies outside the flow's support",
                outside.size() > 1 ? message(", as do ", outside.size() - 1, " more") : "",
                blamed.empty() ? "" : ": " + cell(flow, table, row, blamed.front())));
}

}  // namespace flowgpu::train
