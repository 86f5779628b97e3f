// The commands that stream rows through a flow: log-prob, forward, inverse and sample.

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <iostream>

#include "kernels/message.hpp"
#include "src/cli/commands.hpp"
#include "src/cli/progress.hpp"

namespace flowgpu::cli {
namespace {

/// About a million numbers at a time keeps a GPU busy, and memory small.
std::int64_t chunk_rows(const Flow& flow) {
    return std::max(64, (1 << 20) / (flow.features() + flow.context()));
}

template <class Predicate>
bool any_in_row(const Tensor& rows, std::int64_t row, Predicate predicate) {
    return rows.defined() &&
           std::ranges::any_of(slice(rows, 0, row, row + 1).to_vector(), predicate);
}

/// The output files of a command, its progress bar, and its count of failed rows.
class Results {
public:
    /// A width is left out for a vector.
    Results(const Arguments& arguments, DType dtype, std::optional<int> width,
            std::optional<int> second_width, const std::vector<std::string>& names = {})
        : bar_(is_first_rank(arguments) &&
               (!arguments.output.empty() || isatty(STDOUT_FILENO) == 0)) {
        if (!is_first_rank(arguments)) return;
        first_.emplace(arguments.output, dtype, width, names);
        if (arguments.second_output.empty()) return;
        if (std::filesystem::absolute(arguments.second_output).lexically_normal() ==
            std::filesystem::absolute(arguments.output.empty() ? "/" : arguments.output)
                .lexically_normal()) {
            throw ArgumentError("both outputs are " + arguments.output +
                                "; give each its own file");
        }
        second_.emplace(arguments.second_output, dtype, second_width);
    }

    /// Settings for the next `rows` rows: their random numbers follow on, and their solves are
    /// reported.
    CallSettings prepare(const Flow& flow, std::int64_t rows, std::uint64_t seed) {
        report_ = Tensor::zeros({rows, 3}, flow.dtype(), flow.device());
        return {seed, rows_, report_};
    }

    /// `input` and `context` explain failures. The context has a row for each `repeat` rows.
    void write(const Mapped& results, const Tensor& input, const Tensor& context,
               std::int64_t repeat, double progress) {
        const Tensor host = results.value.to(Device::cpu());
        if (first_) first_->write(host);
        if (second_) second_->write(results.ladj);
        with_type(host.dtype(), [&]<class T>() {
            const T* values = host.data<T>();
            for (std::int64_t row = 0; row < host.shape()[0]; ++row) {
                if (std::isnan(values[row * host.strides()[0]]) && failures_++ == 0) {
                    first_failure_ = message("row ", rows_ + row + 1, ": ",
                                             cause(input, row, context, row / repeat));
                }
            }
        });
        rows_ += host.shape()[0];
        bar_.update(progress, message(rows_, " rows"));
    }

    [[nodiscard]] std::int64_t rows() const { return rows_; }

    int finish() {
        if (!first_) return success;
        first_->flush();
        if (second_) second_->commit();
        first_->commit();
        if (failures_ == 0) return success;
        std::cerr << "flowgpu: " << failures_ << " of " << rows_
                  << " rows failed and hold NaN; the first is " << first_failure_ << '\n';
        return rows_failed;
    }

private:
    [[nodiscard]] const char* cause(const Tensor& input, std::int64_t row, const Tensor& context,
                                    std::int64_t context_row) const {
        const auto is_nan = [](double value) { return std::isnan(value); };
        const auto is_infinite = [](double value) { return std::isinf(value); };
        if (any_in_row(input, row, is_nan)) return "its input holds NaN";
        if (any_in_row(context, context_row, is_nan)) return "its context holds NaN";
        if (any_in_row(input, row, is_infinite) || any_in_row(context, context_row, is_infinite))
            return "its input or context is infinite";
        const auto status = static_cast<SolveStatus>(
            SolveReport::of(slice(report_, 0, row, row + 1)).status.item());
        return status == SolveStatus::solved ? "it left the domain of a layer, or overflowed"
                                             : describe(status);
    }

    std::optional<ArrayWriter> first_, second_;  ///< only the first rank has any
    ProgressBar bar_;
    Tensor report_;
    std::int64_t rows_ = 0;
    std::int64_t failures_ = 0;
    std::string first_failure_;
};

using Evaluate =
    std::function<Mapped(const Flow& flow, const Tensor& input, const Tensor& context)>;

int stream(const Arguments& arguments, const Flow& flow, ArrayReader input, Results& results,
           const Evaluate& evaluate) {
    const NoGrad no_grad;
    std::optional<ArrayReader> contexts = open_context(arguments, needs_of(flow));
    const std::int64_t chunk = chunk_rows(flow);
    Tensor context;
    bool shared = false;
    for (std::int64_t count = chunk; count == chunk;) {
        const Tensor rows = input.read(chunk);
        count = rows.shape()[0];
        if (contexts && !shared) {
            context = contexts->read(chunk).to(flow.device());
            shared = results.rows() == 0 && context.shape()[0] == 1;
            if (!shared && context.shape()[0] != count) {
                const bool shorter = context.shape()[0] < count;
                throw FileError(message(
                    shorter ? arguments.context : arguments.input, " ends after ",
                    results.rows() + std::min(count, context.shape()[0]), " rows, but ",
                    shorter ? arguments.input : arguments.context,
                    " has more; the context needs one row, or one for each row of the input"));
            }
        }
        results.write(evaluate(flow.with(results.prepare(flow, count, arguments.seed)),
                               rows.to(flow.device()), context),
                      rows, context, shared ? chunk : 1, input.progress());
    }
    return results.finish();
}

/// `each` draws for each row of the context. Ranks draw their shares into zeros, which they add up.
Mapped draw(const Arguments& arguments, const Flow& flow, const CallSettings& settings,
            const Tensor& context, std::int64_t each) {
    const std::int64_t rows = settings.report.shape()[0];
    const Mapped draws{Tensor::zeros({rows, flow.features()}, flow.dtype(), flow.device()),
                       Tensor::zeros({rows}, flow.dtype(), flow.device())};
    const bool by_context = rows > each;
    const Share share(by_context ? rows / each : rows, arguments.ranks);
    const std::int64_t unit = by_context ? each : 1;
    const auto part = [&](const Tensor& all, std::int64_t size) {
        return slice(all, 0, share.first * size, (share.first + share.count) * size);
    };
    flow.with({0, settings.first_row + share.first * unit, part(settings.report, unit)})
        .sample_into(part(draws.value, unit),
                     arguments.second_output.empty() ? Tensor() : part(draws.ladj, unit),
                     by_context ? part(context, 1) : context, arguments.seed);
    if (arguments.ranks == nullptr) return draws;
    for (const Tensor& shares : {draws.value, draws.ladj, settings.report})
        arguments.ranks->all_reduce(shares);
    return draws;
}

}  // namespace

int log_prob(const Arguments& arguments) {
    const Flow flow = load_trained_flow(arguments);
    const ArrayReader input = open_input(arguments, needs_of(flow));
    Results results(arguments, flow.dtype(), std::nullopt, flow.features());
    return stream(arguments, flow, input, results,
                  [&](const Flow& part, const Tensor& x, const Tensor& context) {
                      if (arguments.second_output.empty())
                          return Mapped{part.log_prob(x, context), {}};
                      const Score score = part.score(x, context);
                      return Mapped{score.log_prob, score.gradient};
                  });
}

int forward(const Arguments& arguments) {
    const Flow flow = load_trained_flow(arguments);
    const ArrayReader input = open_input(arguments, needs_of(flow));
    Results results(arguments, flow.dtype(), flow.features(), std::nullopt);
    return stream(arguments, flow, input, results, &Flow::forward);
}

int inverse(const Arguments& arguments) {
    const Flow flow = load_trained_flow(arguments);
    // Latent rows have no column names.
    const ArrayReader input = open_input(arguments, {flow.dtype(), flow.features()});
    Results results(arguments, flow.dtype(), flow.features(), std::nullopt, flow.column_names());
    return stream(arguments, flow, input, results, &Flow::inverse);
}

int sample(const Arguments& arguments) {
    const Flow flow = load_trained_flow(arguments);
    std::optional<ArrayReader> contexts = open_context(arguments, needs_of(flow));
    Results results(arguments, flow.dtype(), flow.features(), std::nullopt, flow.column_names());
    const std::int64_t count = arguments.count;
    if (arguments.ranks != nullptr)
        arguments.ranks->require_same(message(arguments.models[0], count, ' ', arguments.seed,
                                              arguments.context, arguments.output),
                                      "arguments");
    const std::int64_t chunk = chunk_rows(flow);
    // A chunk is all the draws of several contexts, or some of the draws of one.
    const std::int64_t contexts_at_once =
        std::max<std::int64_t>(1, chunk / std::max<std::int64_t>(count, 1));
    for (bool more = true; more;) {
        const double before = contexts && results.rows() > 0 ? contexts->progress() : 0;
        const Tensor context =
            contexts ? contexts->read(contexts_at_once).to(flow.device()) : Tensor();
        const std::int64_t taken = contexts ? context.shape()[0] : 1;
        const double after = contexts ? contexts->progress() : 1;
        more = contexts && taken == contexts_at_once;
        for (std::int64_t done = 0; done < count && taken > 0; done += chunk) {
            const std::int64_t each = std::min(chunk, count - done);
            const Mapped draws =
                draw(arguments, flow, results.prepare(flow, taken * each, arguments.seed), context,
                     each);
            results.write(draws, {}, context, each,
                          before + (after - before) * static_cast<double>(done + each) /
                                       static_cast<double>(count));
        }
    }
    return results.finish();
}

}  // namespace flowgpu::cli
