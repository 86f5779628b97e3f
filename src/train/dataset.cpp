#include "src/train/dataset.hpp"

#include <cmath>
#include <cstring>

#include "src/autodiff/recording.hpp"

namespace flowgpu::train {
namespace {

Table select_rows(const Source& source, std::vector<std::int64_t> rows, DType dtype) {
    source.require_weight(rows);
    const std::int64_t count = std::ssize(rows);
    std::vector<Tensor> parts{take(source.x, 0, rows).to(dtype)};
    if (source.context.defined()) parts.push_back(take(source.context, 0, rows).to(dtype));
    std::vector<double> weights(count);
    for (std::int64_t i = 0; i < count; ++i) weights[i] = source.weight(rows[i]++);
    const Tensor column = Tensor::from(weights, {count, 1}, dtype, source.x.device());
    parts.push_back(column / -mean(column).item());
    return {concatenate(parts, 1), std::move(rows), source.which};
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

Tensor Table::weights() const { return slice(rows, 1, -1, rows.shape()[1]); }

Dataset::Dataset(const Flow& flow, const Source& source, const TrainOptions& options)
    : dropped(source.dropped) {
    if (std::isnan(options.validation) || options.validation < 0 || options.validation >= 1) {
        throw ArgumentError(
            message("the validation fraction must be from 0 to below 1, not ", options.validation));
    }
    std::vector<std::int64_t> rows = source.rows;
    if (options.validation_data) {
        const Source held(flow, *options.validation_data, "validation", options.drop_missing);
        validation = select_rows(held, held.rows, flow.dtype());
        dropped += held.dropped;
    } else if (const auto held = static_cast<std::ptrdiff_t>(options.validation *
                                                             static_cast<double>(rows.size()));
               held > 0) {
        const Tensor order = Tensor::empty({std::ssize(rows)}, DType::float64);
        shuffle(order, kernels::Purpose::split, options.seed, 0);
        std::vector<std::int64_t> mixed;
        for (const double position : order.to_vector())
            mixed.push_back(rows[static_cast<std::size_t>(position)]);
        validation = select_rows(source, {mixed.begin(), mixed.begin() + held}, flow.dtype());
        rows.assign(mixed.begin() + held, mixed.end());
        std::ranges::sort(rows);
    }
    training = select_rows(source, std::move(rows), flow.dtype());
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
