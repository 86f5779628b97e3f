#include "src/train/yardstick.hpp"

#include <cmath>

#include "src/autodiff/recording.hpp"
#include "src/train/regression.hpp"

namespace flowgpu::train {
namespace {

/// At most `most` rows, evenly spaced.
Table thinned(const Table& table, std::int64_t most) {
    const std::int64_t step = kernels::ceil_div(table.size(), most);
    Table some{slice(table.rows, 0, 0, table.size(), step).to(DType::float64), {}, table.which};
    for (std::int64_t row = 0; row < table.size(); row += step)
        some.numbers.push_back(table.numbers[row]);
    return some;
}

/// The context, and then the features.
Tensor context_first(const Table& table, int features) {
    return concatenate({slice(table.rows, 1, features, -1), slice(table.rows, 1, 0, features)}, 1);
}

}  // namespace

double capped_mean(std::vector<double> losses, const Table& table) {
    std::vector<double> finite = losses;
    std::erase_if(finite, [](double loss) { return !std::isfinite(loss); });
    if (100 * finite.size() < 99 * losses.size()) return TrainReport::no_loss;
    const auto quartile = [&](int k) {
        const auto at = finite.begin() + std::ssize(finite) * k / 4;
        std::ranges::nth_element(finite, at);
        return *at;
    };
    const double cap = quartile(2) + 30 + 10 * (quartile(3) - quartile(1));
    const std::vector<double> weights = table.weights().to_vector();
    double total = 0;
    double weight = 0;
    for (std::size_t row = 0; row < losses.size(); ++row) {
        total += weights[row] * (std::isfinite(losses[row]) ? std::min(losses[row], cap) : cap);
        weight += weights[row];
    }
    return total / weight;
}

double gaussian_loss(const Dataset& dataset, const flows::Scaling& features) {
    const int count = static_cast<int>(features.columns.size());
    const std::int64_t width = dataset.training.rows.shape()[1] - 1;
    const std::int64_t most_rows = std::max<std::int64_t>(8192, (1 << 21) / width);
    const Table fitted = thinned(dataset.training, most_rows);
    const Table held =
        dataset.validation.size() > 0 ? thinned(dataset.validation, most_rows) : fitted;

    std::vector<double> cells(width - count);  // the variance that dequantisation adds
    for (const flows::Margin& margin : features.columns)
        cells.push_back(margin.step * margin.step / 12);
    const Tensor shares = fitted.weights() / sum(fitted.weights());
    const Tensor middle = sum(shares * context_first(fitted, count), 0);
    const Tensor centred = context_first(fitted, count) - middle;
    const Tensor added = Tensor::from(cells, {width}, DType::float64);
    const Tensor variance = sum(shares * square(centred), 0) + added;
    const Tensor deviation = where(variance > 0, sqrt(variance), 1);
    const Tensor noise = added / square(deviation);

    Tensor residuals = (context_first(held, count) - middle) / deviation;
    Tensor constants = log(deviation) + kernels::half_log_two_pi;
    if (width <= 256) {
        const Tensor units = centred / deviation;
        const Tensor identity = eye(width, DType::float64);
        const Tensor white = whitening(matmul(transpose(shares * units), units) + identity * noise);
        residuals = matmul(residuals, transpose(white));
        constants = constants - log(sum(white * identity, 1)) + 0.5 * sum(square(white) * noise, 1);
    } else {
        constants = constants + 0.5 * noise;
    }
    return capped_mean(
        sum(slice(0.5 * square(residuals) + constants, 1, width - count, width), 1).to_vector(),
        held);
}

}  // namespace flowgpu::train
