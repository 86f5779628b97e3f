#include "src/train/regression.hpp"

#include <cmath>

#include "src/autodiff/recording.hpp"

namespace flowgpu::train {
namespace {

/// The least squares of each column of y on all columns of x, and on a constant.
struct Regression {
    Tensor slopes;                   ///< (columns of y, columns of x)
    std::vector<double> deviations;  ///< of the residuals

    Regression(const Tensor& x, const Tensor& y) {
        const Tensor centred = x - mean(x, 0);
        const Tensor lengths = sqrt(sum(square(centred), 0));
        const Tensor scales = where(lengths, lengths, 1);
        const Tensor units = centred / scales;
        const Tensor white =
            whitening(matmul(transpose(units), units) + 1e-8 * eye(x.shape()[1], DType::float64));
        const Tensor target = y - mean(y, 0);
        slopes = matmul(matmul(transpose(target), units), matmul(transpose(white), white)) / scales;
        deviations = sqrt(mean(square(target - matmul(centred, transpose(slopes))), 0)).to_vector();
    }
};

/// The rows behind the margins, leaving the bounds aside.
Tensor standardized(const Tensor& rows, const flows::Scaling& scaling) {
    std::vector<double> values = rows.to_vector();
    for (std::size_t i = 0; i < values.size(); ++i) {
        const flows::Margin& margin = scaling.columns[i % scaling.columns.size()];
        values[i] = margin.bounds.any() ? 0 : margin.standardized(values[i]);
    }
    return Tensor::from(values, rows.shape(), DType::float64);
}

}  // namespace

Tensor whitening(const Tensor& correlation) {
    const std::int64_t side = correlation.shape()[0];
    std::vector<double> lower = correlation.to_vector();
    std::vector<double> inverse(side * side);
    for (std::int64_t i = 0; i < side; ++i) {
        for (std::int64_t j = 0; j <= i; ++j) {
            double& entry = lower[i * side + j];
            for (std::int64_t k = 0; k < j; ++k) entry -= lower[i * side + k] * lower[j * side + k];
            entry = j < i ? entry / lower[j * side + j] : std::sqrt(std::max(entry, 1e-12));
        }
        for (std::int64_t j = 0; j <= i; ++j) {
            double sum = i == j ? 1 : 0;
            for (std::int64_t k = j; k < i; ++k) sum -= lower[i * side + k] * inverse[k * side + j];
            inverse[i * side + j] = sum / lower[i * side + i];
        }
    }
    return Tensor::from(inverse, {side, side}, DType::float64);
}

std::vector<std::vector<double>> find_slopes(const Source& source, const flows::Scalings& scalings,
                                             DType precision) {
    const double rounding = precision == DType::float32 ? 0x1p-23 : 0x1p-52;
    std::vector<std::vector<double>> all(scalings.x.columns.size());
    const auto on_host = [](const Tensor& table, const std::vector<std::int64_t>& rows) {
        return take(table, 0, rows).to(DType::float64);
    };
    const std::vector<std::int64_t> sample = source.spaced_rows(2048);
    const std::vector<double> reach =
        max(abs(concatenate({standardized(on_host(source.x, sample), scalings.x),
                             standardized(on_host(source.context, sample), scalings.context)})),
            1)
            .to_vector();
    std::vector<std::int64_t> rows;  // without outliers
    for (std::size_t i = 0; i < sample.size(); ++i) {
        if (reach[i] < 5) rows.push_back(sample[i]);
    }
    if (rows.size() < 10 * (scalings.context.columns.size() + 2)) return all;

    const Tensor x = on_host(source.x, rows);
    const Tensor context = on_host(source.context, rows);
    const Regression before(context, x);
    const Regression behind(standardized(context, scalings.context), standardized(x, scalings.x));
    for (int i = 0; i < std::ssize(all); ++i) {
        const flows::Margin& margin = scalings.x.columns[i];
        if (margin.bounds.any() || margin.step > 0) continue;
        const Tensor column = slice(x, 1, i, i + 1);
        const double stretch =
            margin.width == 0
                ? 0
                : mean(log(square(column - margin.center) + margin.width * margin.width)).item() /
                      2;
        const double gain =
            std::log(margin.scale * behind.deviations[i] / before.deviations[i]) + stretch;
        // A residual of a few roundings has no density to speak of.
        if (gain > 0.1 && before.deviations[i] > 100 * rounding * mean(abs(column)).item())
            all[i] = slice(before.slopes, 0, i, i + 1).to_vector();
    }
    return all;
}

Tensor residual_of(const Source& source, int feature, const std::vector<double>& slopes) {
    const Tensor& context = source.context;
    return slice(source.x, 1, feature, feature + 1).to(DType::float64) -
           matmul(context.to(DType::float64),
                  Tensor::from(slopes, {context.shape()[1], 1}, DType::float64, context.device()));
}

}  // namespace flowgpu::train
