#pragma once

#include <optional>
#include <string>
#include <vector>

#include "flowgpu/flowgpu.hpp"

namespace flowgpu::cli {

/// Exit statuses.
inline constexpr int success = 0;
inline constexpr int check_failed = 1;
inline constexpr int bad_call = 2;
inline constexpr int rows_failed = 3;

inline const std::vector<std::pair<std::string, Method>> method_names{
    {"log_prob", Method::log_prob}, {"score", Method::score},
    {"forward", Method::forward},   {"inverse", Method::inverse},
    {"sample", Method::sample},     {"sample_and_log_prob", Method::sample_and_log_prob}};

/// The options of all commands. Each command offers some of them.
struct Arguments {
    std::vector<std::string> models;
    std::string weights;
    std::string device = "auto";
    std::string dtype;
    int threads = 0;
    bool tf32 = false;
    std::string kernels = "auto";
    std::uint64_t seed = 0;
    /// Set when an MPI launcher has started several ranks, with this one's own device.
    const Communicator* ranks = nullptr;
    Device local_device;

    std::string input, context, output, second_output;
    std::vector<std::string> columns, context_columns;
    std::optional<bool> header;
    std::int64_t count = 0;

    std::string row_weights, weight_column, validation_input, validation_context;
    std::vector<std::string> bounds, shown;
    TrainOptions training;
    std::string plot_kind;

    std::vector<std::int64_t> rows{1, 512, 16384};
    std::vector<std::string> ops{"log_prob", "sample", "score", "train_step"};
    double seconds = 0.5;
    bool json = false;

    std::string architecture = "sm_90";
    std::string space = "flow";
    std::vector<Method> methods;
};

int log_prob(const Arguments& arguments);
int sample(const Arguments& arguments);
int forward(const Arguments& arguments);
int inverse(const Arguments& arguments);
int train(const Arguments& arguments);
int plot(const Arguments& arguments);
int info(const Arguments& arguments);
int devices(const Arguments& arguments);
int check(const Arguments& arguments);
int bench(const Arguments& arguments);
int write_kernels(const Arguments& arguments);
int export_flow(const Arguments& arguments);

using Command = int (*)(const Arguments&);
/// Runs a command, on all ranks together if an MPI launcher started the program.
int run_on_ranks(Command command, const Arguments& arguments);

// What the commands share.

inline bool is_first_rank(const Arguments& arguments) {
    return arguments.ranks == nullptr || arguments.ranks->rank() == 0;
}

Device device_of(const Arguments& arguments);
FlowOptions flow_options(const Arguments& arguments);
/// A bare definition gives a fresh flow with random weights, which suit checks and timings.
Flow load_flow(const Arguments& arguments, const std::string& model);
/// Refuses a bare definition, whose fresh weights would give meaningless results.
Flow load_trained_flow(const Arguments& arguments);

/// What the files must offer. A width that is left out is whatever they have.
struct Needs {
    DType dtype;
    std::optional<int> features, context;
    std::vector<std::string> column_names, context_names;
};

Needs needs_of(const Flow& flow);
/// The same in float64.
Needs wide_needs(const Flow& flow);

/// The features: by default every column that is neither context nor weights.
ArrayReader open_input(const Arguments& arguments, const Needs& needs);
/// Other columns of the input file.
ArrayReader reopen_input(const Arguments& arguments, ReadOptions options);
/// Nothing for a flow without a context. Without --context, the input file may hold it.
std::optional<ArrayReader> open_context(const Arguments& arguments, const Needs& needs);

}  // namespace flowgpu::cli
