#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>

#include "src/cli/commands.hpp"

namespace flowgpu::cli {
namespace {

/// Declares the commands and their options, and runs the one that was named.
class CommandLine {
public:
    CommandLine() {
        app_.set_version_flag("--version", FLOWGPU_VERSION);
        app_.require_subcommand(1);

        with_input(command("log-prob", "The log density of each row", log_prob), "X")
            ->add_option("--score", arguments_.second_output, "Write the gradient by x here");
        with_input(command("forward", "Map data to latent", forward), "X")
            ->add_option("--ladj", arguments_.second_output, "Write log |det dz/dx| here");
        with_input(command("inverse", "Map latent to data", inverse), "Z")
            ->add_option("--ladj", arguments_.second_output, "Write log |det dx/dz| here");
        declare_sample();
        declare_train();
        declare_plot();
        declare_bench();
        declare_kernels();
        declare_export();
        command("check", "Compare this device with float64 on the CPU", check);
        command("info", "The layers, the parameter count, and which kernels will run", info);
        command("devices", "List the devices", devices, 0);
    }

    int run(int count, char** words) {
        try {
            app_.parse(count, words);
        } catch (const CLI::ParseError& error) {
            return app_.exit(error) == 0 ? success : bad_call;
        }
        return chosen_ == train || chosen_ == sample ? run_on_ranks(chosen_, arguments_)
                                                     : chosen_(arguments_);
    }

private:
    /// `models` is how many it takes, or -1 for any number.
    CLI::App* command(const char* name, const char* description, Command handler, int models = 1) {
        CLI::App* sub = app_.add_subcommand(name, description);
        sub->callback([this, handler] { chosen_ = handler; });
        if (models != 0) {
            sub->add_option("MODEL", arguments_.models, "A model file, or a JSON definition")
                ->required()
                ->expected(models)
                ->allow_extra_args(models < 0);
        }
        sub->add_option("--weights", arguments_.weights,
                        "Zuko's state dict for the definition, as safetensors");
        sub->add_option("--device", arguments_.device, "auto, cpu, cuda or cuda:N")
            ->capture_default_str();
        sub->add_option("--dtype", arguments_.dtype, "By default that of the weights")
            ->check(CLI::IsMember({"float32", "float64", "mixed"}));
        sub->add_option("--threads", arguments_.threads, "CPU threads; by default OpenMP's setting")
            ->check(CLI::Range(1, 4096));
        sub->add_option("--seed", arguments_.seed, "Of draws, fresh weights, shuffles and probes")
            ->capture_default_str();
        sub->add_flag("--tf32", arguments_.tf32,
                      "On CUDA, round the operands of float32 products to 10 bits");
        sub->add_option("--kernels", arguments_.kernels,
                        "On CUDA: auto, specialised or interpreter")
            ->capture_default_str();
        return sub;
    }

    CLI::App* with_context(CLI::App* sub) {
        sub->add_option("--context", arguments_.context,
                        "The context: one row for all, or one for each");
        sub->add_option("--context-columns", arguments_.context_columns,
                        "Columns of the context, like --columns; without --context, of the input")
            ->delimiter(',');
        sub->add_option("--header", arguments_.header,
                        "Whether text has a header (yes or no), where that is in doubt");
        sub->add_option("--output", arguments_.output,
                        ".npy or text; by default text on standard output");
        return sub;
    }

    CLI::App* with_input(CLI::App* sub, const char* name) {
        sub->add_option("--input", arguments_.input, ".npy or delimited text")
            ->required()
            ->type_name(name);
        sub->add_option(
               "--columns", arguments_.columns,
               "Columns to read: names, numbers from 1, or ranges such as 1-10 or mass:energy")
            ->delimiter(',');
        return with_context(sub);
    }

    void declare_sample() {
        CLI::App* sub =
            with_context(command("sample", "Draw rows, N for each row of the context", sample));
        sub->add_option("--count", arguments_.count)
            ->required()
            ->type_name("N")
            ->check(CLI::Range(std::int64_t{0}, std::int64_t{1} << 50U));
        sub->add_option("--log-prob", arguments_.second_output,
                        "Write the log density of each draw here");
    }

    void declare_train() {
        CLI::App* sub = with_input(command("train", "Train a flow on data", train), "X");
        TrainOptions& options = arguments_.training;
        sub->get_option("--output")->required()->description("The trained model, as .safetensors");
        sub->get_option("MODEL")->description(
            "A preset such as NSF, a JSON definition, or a model file");
        sub->add_option("--bounds", arguments_.bounds,
                        "Bounds of features, such as mass=0: or 2-4=0:1")
            ->type_name("COLUMNS=LOW:HIGH")
            ->allow_extra_args(false);
        sub->add_flag("--drop-missing", options.drop_missing, "Leave out rows with missing cells");
        sub->option_defaults()->always_capture_default();
        CLI::Option* weights = sub->add_option("--row-weights", arguments_.row_weights,
                                               "A file with one weight for each row");
        sub->add_option("--weight-column", arguments_.weight_column,
                        "The column of the input that holds them")
            ->excludes(weights);
        CLI::Option* epochs =
            sub->add_option("--epochs", options.epochs)->check(CLI::NonNegativeNumber);
        sub->add_option("--steps", options.steps, "Instead of epochs")
            ->check(CLI::PositiveNumber)
            ->excludes(epochs);
        sub->add_option("--batch-size", options.batch_size,
                        "Over all ranks; 0 for 256, or fewer for a small table");
        sub->add_option("--lr", options.optimizer.learning_rate, "Adam's learning rate");
        sub->add_option_function<std::string>(
               "--schedule", [&](const std::string& name) { options.cosine = name == "cosine"; },
               "Of the rate; by default cosine")
            ->check(CLI::IsMember({"constant", "cosine"}));
        sub->add_option_function<std::string>(
               "--loss",
               [&](const std::string& name) {
                   options.loss = name == "likelihood" ? TrainOptions::Loss::likelihood
                                                       : TrainOptions::Loss::flow_matching;
               },
               "By default likelihood")
            ->check(CLI::IsMember({"likelihood", "flow-matching"}));
        sub->add_option("--weight-decay", options.optimizer.weight_decay, "AdamW's");
        sub->add_option("--clip", options.optimizer.clip_norm,
                        "The longest gradient; 0 for no limit");
        CLI::Option* fraction =
            sub->add_option("--validation", options.validation, "The fraction of rows to hold out");
        CLI::Option* held = sub->add_option("--validation-input", arguments_.validation_input,
                                            "Rows to validate on instead")
                                ->excludes(fraction);
        sub->add_option("--validation-context", arguments_.validation_context, "Their context")
            ->needs(held);
        sub->add_option("--patience", options.patience,
                        "Epochs without progress before stopping; 0 for never");
        sub->add_flag("!--no-standardize", options.standardize,
                      "Give a fresh flow the data as it is");
        sub->add_option("--checkpoint-seconds", options.checkpoint_seconds,
                        "Time between checkpoints");
        sub->add_flag("--resume", options.resume,
                      "Carry on from the checkpoint beside the output, if there is one");
    }

    void declare_plot() {
        CLI::App* sub = with_input(
            command("plot", "Draw the flow's samples over data, or its map and ladj", plot), "X");
        sub->get_option("--input")->required(false);
        sub->get_option("--output")->required()->description("The picture, as .png or .svg");
        sub->add_option("--show", arguments_.shown,
                        "The model's features to draw, like --columns; by default the first 12")
            ->delimiter(',');
        sub->add_flag("--drop-missing", arguments_.training.drop_missing,
                      "Leave out rows with missing cells");
        sub->add_option("--kind", arguments_.plot_kind,
                        "By default corner, or spline for one feature without data")
            ->check(CLI::IsMember({"corner", "spline"}));
    }

    void declare_bench() {
        CLI::App* sub = command("bench", "Time flows", bench, -1);
        sub->add_option("--rows", arguments_.rows, "Batch sizes")
            ->capture_default_str()
            ->check(CLI::Range(1, 1 << 30));
        sub->add_option("--ops", arguments_.ops)
            ->capture_default_str()
            ->check(CLI::IsMember(arguments_.ops));
        sub->add_option("--seconds", arguments_.seconds, "Time to spend on each measurement")
            ->capture_default_str();
        sub->add_flag("--json", arguments_.json, "Print one JSON object a line");
    }

    CLI::App* with_methods(CLI::App* sub, const std::string& by_default) {
        sub->add_option_function<std::vector<std::string>>(
               "--methods",
               [this](const std::vector<std::string>& names) {
                   for (const auto& [name, method] : method_names) {
                       if (std::ranges::count(names, name) > 0)
                           arguments_.methods.push_back(method);
                   }
               },
               "By default " + by_default)
            ->delimiter(',')
            ->check(CLI::IsMember(method_names));
        return sub;
    }

    void declare_kernels() {
        CLI::App* sub = with_methods(
            command("kernels", "Write the specialised CUDA kernels; needs no GPU", write_kernels),
            "all");
        sub->add_option("--output", arguments_.output,
                        "The folder for log_prob.cu, log_prob.cubin and so on")
            ->required();
        sub->add_option("--arch", arguments_.architecture, "The card's architecture")
            ->capture_default_str()
            ->check([](const std::string& name) {
                const bool valid = name.starts_with("sm_") && name.size() >= 5 &&
                                   name.size() <= 6 &&
                                   name.find_first_not_of("0123456789", 3) == std::string::npos;
                return valid ? "" : "it must be sm_ and a number, such as sm_90";
            });
    }

    void declare_export() {
        CLI::App* sub = with_methods(
            command("export", "Write a header that runs the flow inside your own CUDA kernel",
                    export_flow),
            "log_prob and sample");
        sub->add_option("--output", arguments_.output, "The header; by default standard output");
        sub->add_option("--namespace", arguments_.space, "Of its functions")->capture_default_str();
    }

    CLI::App app_{"Normalizing flows on CUDA and the CPU's vector units", "flowgpu"};
    Arguments arguments_;
    Command chosen_ = nullptr;
};

}  // namespace
}  // namespace flowgpu::cli

int main(int count, char** words) {
    std::signal(SIGXFSZ,
                SIG_IGN);  // a limit on file sizes becomes an error that we can clean up after
    try {
        return flowgpu::cli::CommandLine().run(count, words);
    } catch (const std::bad_alloc&) {
        std::cerr << "flowgpu: out of memory\n";
    } catch (const std::exception& error) {
        std::cerr << "flowgpu: " << error.what() << '\n';
    }
    return flowgpu::cli::bad_call;
}
