#include "src/train/source.hpp"

#include <cmath>

#include "src/autodiff/recording.hpp"
#include "src/flows/margin.hpp"

namespace flowgpu::train {
namespace {

void check_shapes(const Flow& flow, const Data& data, const char* which) {
    const std::int64_t rows = data.x.rank() == 2 ? data.x.shape()[0] : 0;
    if (rows == 0 || data.x.shape()[1] != flow.features()) {
        throw ShapeError(message("the ", which, " data has the shape ", data.x.shape(),
                                 ", but the flow needs (rows, ", flow.features(), "), with rows"));
    }
    const Shape contexts{rows, flow.context()};
    const bool shared = data.context.shape() == Shape{1, flow.context()} ||
                        data.context.shape() == Shape{flow.context()};
    if (data.context.defined() ? data.context.shape() != contexts && !shared : flow.context() > 0) {
        throw ShapeError(message("the ", which, " context has the shape ", data.context.shape(),
                                 ", but must have ", contexts, ", or be one row"));
    }
    if (data.weights.defined() && data.weights.shape() != Shape{rows} &&
        data.weights.shape() != Shape{rows, 1}) {
        throw ShapeError(message("the ", which, " weights have the shape ", data.weights.shape(),
                                 ", but there are ", rows, " rows"));
    }
}

/// Calls `found(row, column, value)` for each number of a contiguous table that is not finite.
template <class Found>
void find_faults(const Tensor& table, Found found) {
    with_type(table.dtype(), [&]<class T>() {
        const T* values = table.data<T>();
        const std::int64_t width = table.shape()[1];
        for (std::int64_t i = 0, size = table.size(); i < size; ++i) {
            if (!std::isfinite(values[i])) [[unlikely]]
                found(i / width, i % width, values[i]);
        }
    });
}

}  // namespace

Source::Source(const Flow& flow, const Data& data, const char* name, bool drop_missing)
    : which(name) {
    check_shapes(flow, data, which);
    const std::int64_t count = data.x.shape()[0];
    const Device host = Device::cpu(flow.device().threads());
    x = data.x.detach().to(host).contiguous();
    if (flow.context() > 0)
        context =
            broadcast_to(data.context.detach().to(host), {count, flow.context()}).contiguous();
    if (data.weights.defined()) weights = data.weights.to_vector();

    std::vector<bool> missing(count);
    const auto check = [&](const Tensor& table, const auto& place) {
        find_faults(table, [&](std::int64_t row, std::int64_t column, double value) {
            missing[row] = true;
            if (drop_missing && std::isnan(value)) return;
            throw ArgumentError(message("the ", which, " data holds ",
                                        std::isnan(value) ? "NaN" : "an infinite number",
                                        " in row ", row + 1, ", ", place(column)));
        });
    };
    check(x, [&](std::int64_t column) { return flows::column_label(data.column_names, column); });
    if (context.defined()) {
        check(context, [&](std::int64_t column) {
            return "context " + flows::column_label(data.context_names, column);
        });
    }
    if (!weights.empty())
        check(Tensor::view(weights.data(), {count, 1}), [](std::int64_t) { return "the weight"; });

    double largest = 0;
    rows.reserve(count);
    for (std::int64_t row = 0; row < count; ++row) {
        dropped += missing[row] ? 1 : 0;
        if (missing[row] || weight(row) == 0) continue;
        rows.push_back(row);
        largest = std::max(largest, std::abs(weight(row)));
    }
    if (dropped == count)
        throw ArgumentError(message("every row of the ", which, " data has a missing cell"));
    for (double& each : weights) each = largest > 0 ? std::scalbn(each, -std::ilogb(largest)) : 0;
    require_weight(rows);
}

std::vector<std::int64_t> Source::spaced_rows(std::int64_t most) const {
    std::vector<std::int64_t> some(std::min(most, std::ssize(rows)));
    for (std::size_t i = 0; i < some.size(); ++i) some[i] = rows[i * rows.size() / some.size()];
    return some;
}

void Source::require_weight(const std::vector<std::int64_t>& some) const {
    double total = 0;
    for (const std::int64_t row : some) total += weight(row);
    if (total <= 0)
        throw ArgumentError(message("the ", which, " weights must have a positive sum"));
}

}  // namespace flowgpu::train
