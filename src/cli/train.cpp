#include <csignal>
#include <iomanip>
#include <iostream>

#include "kernels/message.hpp"
#include "src/cli/commands.hpp"
#include "src/cli/progress.hpp"
#include "src/io/file.hpp"

namespace flowgpu::cli {
namespace {

volatile std::sig_atomic_t caught_signal = 0;

/// Job schedulers send SIGTERM before they kill. A second signal ends the program at once.
void catch_interrupts() {
    for (const int number : {SIGINT, SIGTERM}) {
        std::signal(number, [](int caught) {
            caught_signal = caught;
            std::signal(caught, SIG_DFL);
        });
    }
}

Data read_data(const Arguments& arguments, const Flow& flow) {
    ArrayReader input = open_input(arguments, flow);
    Data data{.x = input.read(), .column_names = input.names()};
    if (std::optional<ArrayReader> context = open_context(arguments, flow)) {
        data.context = context->read();
        data.context_names = context->names();
    }
    return data;
}

/// Columns are picked as for the training rows, and by their names if those had any.
Data read_validation(Arguments arguments, const Flow& flow, const Data& training) {
    arguments.input = arguments.validation_input;
    if (training.context.defined() && training.context.shape()[0] > 1 &&
        arguments.validation_context.empty()) {
        throw ArgumentError(
            "--validation-input needs --validation-context, since the flow has a context");
    }
    if (!arguments.validation_context.empty()) arguments.context = arguments.validation_context;
    Data data = read_data(arguments, flow);
    if (!data.column_names.empty() && !training.column_names.empty())
        arguments.columns = training.column_names;
    if (!data.context_names.empty() && !training.context_names.empty())
        arguments.context_columns = training.context_names;
    return data.column_names == training.column_names &&
                   data.context_names == training.context_names
               ? data
               : read_data(arguments, flow);
}

std::string describe(const TrainReport& report) {
    std::string text =
        message(std::fixed, std::setprecision(4), "epoch ", report.epochs, "  loss ", report.loss);
    if (report.best_epoch > 0)
        text += message(std::fixed, std::setprecision(4), "  validation ", report.best_loss);
    return report.skipped_steps > 0 ? message(text, "  skipped ", report.skipped_steps) : text;
}

}  // namespace

int train(const Arguments& arguments) {
    Flow flow = load_flow(arguments, arguments.models.front());
    TrainOptions options = arguments.training;
    options.seed = arguments.seed;
    options.communicator = arguments.ranks;
    options.checkpoint = arguments.output + ".checkpoint";
    {
        const io::OutputFile probe(arguments.output);
    }

    Data data = read_data(arguments, flow);
    if (!arguments.row_weights.empty())
        data.weights = read_array(arguments.row_weights, {.dtype = flow.dtype(), .width = 1});
    if (!arguments.validation_input.empty())
        options.validation_data = read_validation(arguments, flow, data);

    catch_interrupts();
    TrainReport report;
    {
        ProgressBar bar(is_first_rank(arguments));
        options.interrupt = [] { return caught_signal != 0; };
        options.progress = [&](const TrainReport& now) {
            bar.update(static_cast<double>(now.steps) / static_cast<double>(now.planned_steps),
                       describe(now));
        };
        report = fit(flow, data, options);
    }
    if (!is_first_rank(arguments)) return success;
    if (report.interrupted) {
        std::cerr << "flowgpu: interrupted after " << report.steps << " steps; saved "
                  << options.checkpoint.string()
                  << ", and the same command with --resume carries on\n";
        return 128 + caught_signal;
    }
    flow.save(arguments.output);
    std::filesystem::remove(options.checkpoint);
    std::cerr << (report.stopped_early ? "stopped early at " : "finished at ") << describe(report)
              << "; saved "
              << (report.best_epoch > 0
                      ? message("the weights of epoch ", report.best_epoch, " in ")
                      : "")
              << arguments.output << '\n';
    return success;
}

}  // namespace flowgpu::cli
