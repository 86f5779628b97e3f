#include "src/train/dataset.hpp"

#include <cmath>
#include <cstring>

#include "src/autodiff/recording.hpp"

namespace flowgpu::train {
namespace {

std::string column_label(const std::vector<std::string>& names, std::int64_t column) {
    return message("column ", column + 1,
                   column < std::ssize(names) ? " (" + names[column] + ")" : "");
}

/// x, context and weights side by side, on the host.
Tensor join_columns(const Flow& flow, const Data& data, const char* which) {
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
    const auto on_host = [&](const Tensor& tensor) {
        return tensor.detach().to(Device::cpu(flow.device().threads())).to(flow.dtype());
    };
    std::vector<Tensor> parts{on_host(data.x)};
    if (flow.context() > 0) parts.push_back(broadcast_to(on_host(data.context), contexts));
    parts.push_back(data.weights.defined() ? reshape(on_host(data.weights), {rows, 1})
                                           : Tensor::full({rows, 1}, 1, flow.dtype()));
    return concatenate(parts, 1);
}

/// The rows that have a weight. Every number must be finite.
std::vector<std::int64_t> weighted_rows(const Tensor& table, const Flow& flow, const Data& data,
                                        const char* which) {
    const std::int64_t width = table.shape()[1];
    std::vector<std::int64_t> rows;
    with_type(table.dtype(), [&]<class T>() {
        const T* values = table.data<T>();
        for (std::int64_t i = 0, size = table.size(); i < size; ++i) {
            const std::int64_t column = i % width;
            if (column + 1 == width && values[i] != 0) rows.push_back(i / width);
            if (std::isfinite(values[i])) continue;
            std::string place = "the weight";
            if (column < flow.features()) {
                place = column_label(data.column_names, column);
            } else if (column + 1 < width) {
                place = "context " + column_label(data.context_names, column - flow.features());
            }
            throw ArgumentError(message("the ", which, " data holds ",
                                        std::isnan(values[i]) ? "NaN" : "an infinite number",
                                        " in row ", i / width + 1, ", ", place));
        }
    });
    return rows;
}

Table select_rows(const Tensor& all, std::vector<std::int64_t> rows, const char* which) {
    const Tensor table = take(all, 0, rows);
    const Tensor weights = slice(table, 1, -1, table.shape()[1]);
    const double mean_weight = rows.empty() ? 0 : mean(weights).item();
    if (!(mean_weight > 0))
        throw ArgumentError(message("the ", which, " weights must have a positive sum"));
    weights.copy_from(weights / -mean_weight);
    for (std::int64_t& row : rows) ++row;
    return {table, std::move(rows)};
}

/// A constant column gets the scale 0.
flows::Scaling scaling_of(const Tensor& columns) {
    flows::Scaling scaling;
    for (std::int64_t i = 0; i < columns.shape()[1]; ++i) {
        const Tensor column = slice(columns, 1, i, i + 1).to(DType::float64);
        scaling.loc.push_back(mean(column).item());
        const bool constant = max(column).item() == min(column).item();
        scaling.scale.push_back(constant ? 0
                                         : sqrt(mean(square(column - scaling.loc.back()))).item());
    }
    return scaling;
}

}  // namespace

void shuffle(const Tensor& order, kernels::Purpose purpose, std::uint64_t seed,
             std::int64_t round) {
    const Tensor keys = Tensor::empty(order.shape(), DType::float64, order.device());
    detail::randomize(keys, kernels::Noise::uniform, purpose, seed, round * order.size());
    detail::perform(
        kernels::SortOrder{keys.mutable_data<double>(), order.mutable_data<double>(), order.size()},
        order);
}

Dataset::Dataset(const Flow& flow, const Data& data, const TrainOptions& options) {
    if (std::isnan(options.validation) || options.validation < 0 || options.validation >= 1) {
        throw ArgumentError(
            message("the validation fraction must be from 0 to below 1, not ", options.validation));
    }
    const Tensor all = join_columns(flow, data, "training");
    std::vector<std::int64_t> rows = weighted_rows(all, flow, data, "training");
    if (options.validation_data) {
        const Tensor held = join_columns(flow, *options.validation_data, "validation");
        validation = select_rows(
            held, weighted_rows(held, flow, *options.validation_data, "validation"), "validation");
    } else if (const auto held = static_cast<std::ptrdiff_t>(options.validation *
                                                             static_cast<double>(rows.size()));
               held > 0) {
        const Tensor order = Tensor::empty({std::ssize(rows)}, DType::float64);
        shuffle(order, kernels::Purpose::split, options.seed, 0);
        std::vector<std::int64_t> mixed;
        for (const double position : order.to_vector())
            mixed.push_back(rows[static_cast<std::size_t>(position)]);
        validation = select_rows(all, {mixed.begin(), mixed.begin() + held}, "validation");
        rows.assign(mixed.begin() + held, mixed.end());
        std::ranges::sort(rows);
    }
    training = select_rows(all, std::move(rows), "training");

    x = scaling_of(slice(training.rows, 1, 0, flow.features()));
    if (const auto constant = std::ranges::find(x.scale, 0); constant != x.scale.end()) {
        throw ArgumentError(
            message(column_label(data.column_names, constant - x.scale.begin()),
                    " is constant in the training rows, so it has no density; leave it out"));
    }
    context = scaling_of(slice(training.rows, 1, flow.features(), -1));
    std::ranges::replace(context.scale, 0, 1);
}

std::uint64_t Dataset::fingerprint() const {
    std::uint64_t hash = 0xCBF29CE484222325;  // FNV-1a over 32-bit words; checkpoints store it
    for (const Table* table : {&training, &validation}) {
        const std::size_t bytes =
            table->size() == 0 ? 0 : table->rows.size() * size_of(table->rows.dtype());
        for (std::size_t i = 0; i < bytes; i += 4) {
            std::uint32_t word = 0;
            std::memcpy(&word, static_cast<const char*>(table->rows.bytes()) + i, 4);
            hash = (hash ^ word) * 0x100000001B3;
        }
    }
    return hash;
}

}  // namespace flowgpu::train
