#include <cmath>
#include <csignal>
#include <iomanip>
#include <iostream>

#include "kernels/message.hpp"
#include "src/cli/progress.hpp"
#include "src/cli/training_data.hpp"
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

std::string figure(double value) { return message(std::fixed, std::setprecision(4), value); }

std::string describe(const TrainReport& report) {
    std::string text = message("epoch ", report.epochs);
    if (!std::isnan(report.loss)) text += "  loss " + figure(report.loss);
    if (report.best_epoch > 0) text += "  validation " + figure(report.best_loss);
    return report.skipped_steps > 0 ? message(text, "  skipped ", report.skipped_steps) : text;
}

/// The rows, the columns, and how the flow compares with a Gaussian.
std::string account(const TrainReport& report) {
    std::string text = message("rows:      ", report.training_rows, " for training, ",
                               report.validation_rows, " for validation");
    if (report.dropped_rows > 0)
        text += message(", ", report.dropped_rows, " dropped for missing cells");
    for (const std::string& note : report.notes)
        text += (&note == &report.notes.front() ? "\ncolumns:   " : "\n           ") + note;
    const bool validated = report.best_epoch > 0;
    const double gain = report.gaussian_loss - (validated ? report.best_loss : report.loss);
    if (std::isfinite(gain)) {
        text += message("\nGaussian:  ", validated ? "validation " : "loss ",
                        figure(report.gaussian_loss), "; the flow is ", figure(std::abs(gain)),
                        " nats a row ", gain >= 0 ? "better" : "worse");
    }
    return text + '\n';
}

}  // namespace

int train(const Arguments& arguments) {
    {
        const io::OutputFile probe(arguments.output);
    }
    auto [flow, data, validation] = read_job(arguments);
    TrainOptions options = arguments.training;
    options.seed = arguments.seed;
    options.communicator = arguments.ranks;
    options.checkpoint = arguments.output + ".checkpoint";
    options.validation_data = validation;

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
    std::cerr << account(report) << (report.stopped_early ? "stopped early at " : "finished at ")
              << describe(report) << "; saved "
              << (report.best_epoch > 0
                      ? message("the weights of epoch ", report.best_epoch, " in ")
                      : "")
              << arguments.output << '\n';
    return success;
}

}  // namespace flowgpu::cli
