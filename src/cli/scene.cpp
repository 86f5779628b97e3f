#include "src/cli/scene.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/message.hpp"
#include "src/flows/model.hpp"
#include "src/io/columns.hpp"

namespace flowgpu::cli {
namespace {

constexpr int usual_features = 12;
constexpr int most_features = 32;
constexpr std::int64_t draws = 200'000;

/// The rows without NaN.
Tensor complete_rows(const Tensor& rows) {
    const std::vector<double> complete = min(equal(rows, rows), 1).to_vector();
    std::vector<std::int64_t> kept;
    for (std::int64_t row = 0; row < std::ssize(complete); ++row) {
        if (complete[row] != 0) kept.push_back(row);
    }
    return take(rows, 0, kept);
}

/// Column `column` of the rows, which holds the flow's feature `feature`.
std::vector<double> values_of(const Flow& flow, const Tensor& rows, int column, int feature) {
    const Tensor values = slice(rows, 1, column, column + 1).to(Device::cpu()).to(DType::float64);
    const double step = flow.model().scalings().x.columns[feature].step;
    return (values + step * (rand(values.shape(), feature, DType::float64) - 0.5)).to_vector();
}

/// Which of the flow's features the input's columns are. If they are fewer, they are found by name,
/// or else by their place in the file.
std::vector<int> features_in(const ArrayReader& input, const Flow& flow) {
    std::vector<int> features = transforms::first_integers(input.width());
    if (input.width() == flow.features()) return features;
    std::vector<std::string> choices = input.names();
    if (choices.empty() || flow.column_names().empty()) {
        choices.clear();
        for (const int position : input.positions()) choices.push_back(message(position + 1));
    }
    try {
        return io::Columns{flow.features(), flow.column_names()}.pick(choices);
    } catch (const ArgumentError& error) {
        throw ArgumentError(message("--columns must pick the flow's ", flow.features(),
                                    " features or some of them, but among those ", error.what()));
    }
}

}  // namespace

Scene::Scene(const Arguments& arguments)
    : flow(Flow::load(arguments.models.front(), arguments.weights, flow_options(arguments))) {
    std::vector<std::string> names = flow.column_names();
    std::vector<int> offered = transforms::first_integers(flow.features());
    Tensor rows;
    if (!arguments.input.empty()) {
        Needs needs = wide_needs(flow);
        if (!arguments.columns.empty()) needs.features.reset();
        ArrayReader input = open_input(arguments, needs);
        offered = features_in(input, flow);
        if (names.empty() && !input.names().empty()) {
            names.resize(flow.features());
            for (int i = 0; i < input.width(); ++i) names[offered[i]] = input.names()[i];
        }
        rows = input.read();
        dropped = rows.shape()[0];
        if (dropped > 0) rows = complete_rows(rows);
        dropped -= rows.shape()[0];
    }
    const std::vector<std::string>& choices =
        arguments.shown.empty() && arguments.input.empty() ? arguments.columns : arguments.shown;
    shown = choices.empty() ? offered : io::Columns{flow.features(), names}.pick(choices);
    is_cut_short =
        choices.empty() && size() > (size() == flow.features() ? usual_features : most_features);
    if (is_cut_short) shown.resize(usual_features);
    if (size() > most_features)
        throw ArgumentError(
            message("a picture holds at most ", most_features, " features, not ", size()));

    if (std::optional<ArrayReader> contexts = open_context(arguments, needs_of(flow))) {
        context = contexts->read();
        if (context.shape()[0] > 0) context = complete_rows(context).to(flow.device());
    }
    const std::int64_t contexts = context.defined() ? context.shape()[0] : 1;
    if (contexts == 0) throw FileError("the context has no rows");
    const Tensor drawn =
        reshape(flow.sample(kernels::ceil_div(draws, contexts), context, arguments.seed),
                {-1, flow.features()});
    for (const int feature : shown) {
        const bool named = !names.empty() && !names[feature].empty();
        labels.push_back(named ? names[feature] : message('x', feature + 1));
        samples.push_back(values_of(flow, drawn, feature, feature));
        if (rows.defined()) {
            const auto column = std::ranges::find(offered, feature);
            if (column == offered.end())
                throw ArgumentError(
                    message("--show picks ", labels.back(), ", but --columns leaves it out"));
            data.push_back(
                values_of(flow, rows, static_cast<int>(column - offered.begin()), feature));
        }
        ranges.push_back(Interval::with_tails(rows.defined() ? data.back() : std::vector<double>{},
                                              samples.back()));
    }
}

}  // namespace flowgpu::cli
