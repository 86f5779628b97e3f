#include "src/train/survey.hpp"

#include <cmath>
#include <numeric>

#include "src/autodiff/recording.hpp"
#include "src/train/fit_margin.hpp"
#include "src/train/regression.hpp"

namespace flowgpu::train {
namespace {

using flows::Margin;

/// Splines bend only this far from 0.
constexpr double reach = 5;
/// With a resolution below this, float64 is chosen if the choice is ours.
constexpr double ample_resolution = 4096;

enum class Rows : std::uint8_t { all, first_batch };

/// Kish's count: how many equally weighted rows would say as much.
std::int64_t effective_rows(const Source& source) {
    double sum = 0;
    double squares = 0;
    for (const std::int64_t row : source.rows) {
        sum += std::abs(source.weight(row));
        squares += source.weight(row) * source.weight(row);
    }
    return std::llround(sum * sum / squares);
}

class Surveyor {
public:
    Surveyor(const Flow& flow, const Source& source, const flows::Names& names, Rows rows)
        : flow_(&flow),
          source_(&source),
          names_(&names),
          count_(effective_rows(source)),
          complete_(rows == Rows::all),
          telling_(complete_ || count_ >= 32),
          result_{flow.model().scalings()} {}

    Survey operator()(bool standardize) {
        const flows::FlowRecipe& recipe = flow_->model().recipe();
        if (standardize && flow_->is_fresh()) result_.scalings = recipe.unfitted_scalings();
        for (const bool context : {false, true}) {
            context_ = context;
            flows::Scaling& scaling = context ? result_.scalings.context : result_.scalings.x;
            const bool scalable = context || recipe.is_unrestricted() || recipe.takes_angles();
            for_each_column(*source_, table(), [&](int position, const Column& column) {
                position_ = position;
                Margin& margin = scaling.columns[position];
                check(margin, column);
                if (!standardize || !scalable) return;
                const auto adapt = [&](int, const Column& values) {
                    if (flow_->is_fresh() ? start(margin, values) : update(margin, values))
                        scaling.fitted = true;
                };
                if (margin.slopes.empty()) return adapt(position, column);
                for_each_column(*source_, residual_of(*source_, position, margin.slopes), adapt);
            });
        }
        if (standardize && flow_->is_fresh() && telling_ && recipe.may_subtract_context())
            subtract_context();
        return result_;
    }

private:
    [[nodiscard]] const Tensor& table() const { return context_ ? source_->context : source_->x; }
    [[nodiscard]] std::string label() const {
        return (context_ ? "context " : "") +
               flows::column_label(context_ ? names_->context : names_->columns, position_);
    }

    void subtract_context() {
        const auto slopes = find_slopes(*source_, result_.scalings,
                                        result_.widen ? DType::float64 : flow_->dtype());
        for (int feature = 0; feature < std::ssize(slopes); ++feature) {
            if (slopes[feature].empty()) continue;
            Margin& margin = result_.scalings.x.columns[feature];
            margin.slopes = slopes[feature];
            for_each_column(*source_, residual_of(*source_, feature, margin.slopes),
                            [&](int, const Column& column) { fit_margin(margin, column, count_); });
        }
    }

    void check(const Margin& margin, const Column& column) {
        const bool single = table().dtype() == DType::float32;
        if (column.least() == column.most() && complete_ && !context_) {
            throw ArgumentError(message(
                label(), " is constant in the training rows, so it has no density; leave it out",
                single ? ", or if float32 has rounded its values together, use float64" : ""));
        }
        if (flow_->dtype() == DType::float64 || !telling_) return;
        const double resolution = single_resolution(margin, column);
        if (!single && flow_->model().may_widen() && resolution < ample_resolution) {
            if (!std::exchange(result_.widen, true))
                result_.notes.push_back("float64, since float32 cannot hold " + label());
        } else if (resolution < flows::least_resolution) {
            throw ArgumentError(message(
                "float32 cannot hold ", label(), ", whose values lie around ", column.median(),
                " and spread by ", column.spread(), "; use float64",
                single ? " for the data and the flow" : "", ", or shift and scale the column"));
        }
    }

    /// Narrow clusters that lie far apart have a wide spread, but rounding still merges them.
    static double single_resolution(const Margin& margin, const Column& column) {
        if (std::max(-column.least(), column.most()) > Margin::no_limit) return 0;
        if (column.least() == column.most()) return ample_resolution;
        const double resolution = margin.single_resolution(column.median(), column.spread());
        std::vector<double> values = column.distinct_values();
        const std::size_t before = values.size();
        for (double& value : values) value = flows::rounded_to(DType::float32, value);
        const auto after =
            static_cast<double>(std::ranges::unique(values).begin() - values.begin());
        return after < 0.25 * static_cast<double>(before) ? std::min(resolution, after / 4)
                                                          : resolution;
    }

    /// For a fresh flow. A handful of rows says little, so it moves only what is out of reach.
    bool start(Margin& margin, const Column& column) const {
        if (!telling_ && std::max(-column.least(), column.most()) <= reach) return false;
        if (margin.angle) {
            if (fit_angle(margin, column, table().dtype(), telling_)) return true;
            throw ArgumentError(message(
                label(), " runs from ", column.least(), " to ", column.most(),
                ", but this flow takes angles, in radians or degrees; give its period as bounds"));
        }
        if (telling_ && !context_) find_steps(margin, column, table().dtype());
        fit_margin(margin, column, count_);
        return true;
    }

    /// For a trained flow, whose weights depend on the margin, so that it changes only if it must.
    bool update(Margin& margin, const Column& column) {
        Margin stepped = margin;
        if (complete_ && !context_) find_steps(stepped, column, table().dtype());
        const bool same_steps =
            std::abs(stepped.step - margin.step) <= 1e-3 * margin.step &&
            (margin.step == 0 || std::abs(std::remainder(stepped.origin - margin.origin,
                                                         margin.step)) <= 1e-3 * margin.step);
        if (has_moved(margin, column) || (!same_steps && margin.bounds.any())) {
            result_.notes.push_back("margin fitted anew, since the values have moved: " + label());
            return start(margin, column);
        }
        if (!same_steps) {
            margin = stepped;
            return true;
        }
        margin.least = std::min(margin.least, stepped.least);
        margin.most = std::max(margin.most, stepped.most);
        return false;
    }

    bool has_moved(const Margin& margin, const Column& column) {
        const double least_share = std::max(0.02, 8 / static_cast<double>(count_));
        const auto share_beyond = [](const Column& values, double limit) {
            double share = 0;
            for (const Point& point : values.points())
                share += std::abs(point.value) > limit ? point.weight : 0;
            return share;
        };
        const auto seen = [&](double value) { return margin.standardized(value); };
        if (margin.angle)
            return !margin.bounds.any() &&
                   share_beyond(column.mapped(seen), 3 * kernels::pi) > least_share;
        if (margin.width == 0 && margin.loc == 0 && margin.scale == 1)
            return !context_ && telling_ && is_far_from_draws(column);
        const Column values = unbounded(margin, column).mapped(seen);
        return share_beyond(values, reach) > least_share ||
               (complete_ && !context_ && values.spread() < 0.01 &&
                values.most() - values.least() < 0.5);
    }

    /// Weights that were trained without a margin may cover any range, so ask the flow itself.
    bool is_far_from_draws(const Column& column) {
        if (!draws_.defined()) {
            const std::vector<std::int64_t> rows = source_->spaced_rows(512);
            const std::int64_t count = kernels::round_up<std::int64_t>(512, std::ssize(rows));
            draws_ = Tensor::empty({count, flow_->features()}, flow_->dtype(), flow_->device());
            flow_->sample_into(
                draws_, {},
                flow_->context() == 0
                    ? Tensor()
                    : take(source_->context, 0, rows).to(flow_->dtype()).to(flow_->device()));
        }
        std::vector<Point> points;
        for (const double value : slice(draws_, 1, position_, position_ + 1).to_vector()) {
            if (std::isfinite(value)) points.push_back({value, 1});
        }
        if (points.empty()) return false;
        const Column drawn(std::move(points));
        return std::abs(column.median() - drawn.median()) + column.spread() >
                   reach * drawn.spread() ||
               (complete_ && column.most() - column.least() < 0.05 * drawn.spread());
    }

    const Flow* flow_;
    const Source* source_;
    const flows::Names* names_;
    std::int64_t count_;
    bool complete_;  ///< the rows are all that there are
    bool telling_;   ///< they are enough to tell the kind of a column by
    Survey result_;
    bool context_ = false;  ///< with `position_`, the column at hand
    int position_ = 0;
    Tensor draws_;
};

/// The rows of all ranks, in their order.
Data gathered(const Flow& flow, const Data& own, const Communicator& ranks) {
    const std::int64_t rows = own.x.shape()[0];
    std::vector<double> each(ranks.size());
    each[ranks.rank()] = static_cast<double>(rows);
    ranks.all_reduce(Tensor::view(each.data(), {ranks.size()}));
    const auto rows_before = [&](int rank) {
        return static_cast<std::int64_t>(std::reduce(each.begin(), each.begin() + rank));
    };
    const auto gather = [&](const Tensor& part, std::int64_t width) {
        Tensor all = Tensor::zeros({rows_before(ranks.size()), width}, flow.dtype());
        if (rows > 0)
            slice(all, 0, rows_before(ranks.rank()), rows_before(ranks.rank() + 1))
                .copy_from(broadcast_to(part, {rows, width}));
        ranks.all_reduce(all);
        return all;
    };
    return {gather(own.x, flow.features()),
            flow.context() > 0 ? gather(own.context, flow.context()) : Tensor(),
            gather(reshape(own.weights, {rows, 1}), 1)};
}

}  // namespace

Survey survey(const Flow& flow, const Source& source, const flows::Names& names, bool standardize) {
    return Surveyor(flow, source, names, Rows::all)(standardize);
}

void standardize_by_batch(const Flow& flow, const Data& batch, const Communicator& ranks) {
    const NoGrad no_grad;
    flows::map_call(flow, flows::Task::log_prob, batch.x, batch.context);  // checks the shapes
    flows::Model& model = flow.model();
    const Source source(flow, gathered(flow, batch, ranks), "training", true);
    const Survey found = Surveyor(flow, source, model.names, Rows::first_batch)(true);
    if (flow.is_fresh() || !found.notes.empty()) model.set_scalings(found.scalings);
}

}  // namespace flowgpu::train
