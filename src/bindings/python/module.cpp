// The module flowgpu._core. Its types and their documentation are in flowgpu/_core.pyi.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "flowgpu/flowgpu.hpp"

namespace flowgpu::python {
namespace {

using nb::literals::operator""_a;
using Path = std::filesystem::path;

std::array<Tensor, 1> parts(const Tensor& tensor) { return {tensor}; }
template <class Pair>
std::array<Tensor, 2> parts(const Pair& pair) {
    const auto& [first, second] = pair;
    return {first, second};
}

/// Runs `work` off the tape and without the GIL. Its results are complete when this returns.
template <class Work>
nb::object evaluate(bool leave_on_gpu, const Work& work) {
    decltype(parts(work())) results;
    {
        const nb::gil_scoped_release unlocked;
        const NoGrad no_grad;
        results = parts(work());
        for (Tensor& result : results) result = leave_on_gpu ? result : result.to(Device());
        results.back().device().synchronize();
    }
    if (results.size() == 1) return to_python(results.front());
    return nb::make_tuple(to_python(results.front()), to_python(results.back()));
}

template <auto Method>
nb::object map_rows(const Flow& flow, nb::handle rows, nb::handle context, std::uint64_t seed) {
    const Argument x(rows);
    const Argument c(context);
    return evaluate(x.on_gpu(), [&] {
        return (flow.with({.seed = seed}).*Method)(x.as(flow.dtype(), flow.device()),
                                                   c.as(flow.dtype(), flow.device()));
    });
}

template <auto Method>
nb::object draw(const Flow& flow, std::int64_t count, nb::handle context, std::uint64_t seed,
                bool on_device) {
    const Argument c(context);
    return evaluate(on_device || c.on_gpu(),
                    [&] { return (flow.*Method)(count, c.as(flow.dtype(), flow.device()), seed); });
}

nb::dict train(Flow& flow, nb::handle rows, nb::handle context, nb::handle row_weights,
               std::int64_t epochs, std::int64_t steps, std::int64_t batch_size, double lr,
               bool cosine, double clip, double weight_decay, const std::string& loss,
               double validation, std::int64_t patience, bool standardize, std::uint64_t seed,
               const std::optional<Path>& checkpoint, bool resume, bool drop_missing) {
    if (loss != "likelihood" && loss != "flow-matching")
        throw ArgumentError("loss must be 'likelihood' or 'flow-matching'");
    const Argument x(rows);
    const Argument c(context);
    const Argument weights(row_weights);
    std::optional<nb::python_error> signal;
    const TrainOptions options{
        .epochs = epochs,
        .steps = steps,
        .batch_size = batch_size,
        .loss = loss == "likelihood" ? TrainOptions::Loss::likelihood
                                     : TrainOptions::Loss::flow_matching,
        .optimizer = {.learning_rate = lr, .weight_decay = weight_decay, .clip_norm = clip},
        .cosine = cosine,
        .seed = seed,
        .validation = validation,
        .patience = patience,
        .standardize = standardize,
        .checkpoint = checkpoint.value_or(Path()),
        .resume = resume,
        .interrupt =
            [&] {
                const nb::gil_scoped_acquire locked;
                if (!signal && PyErr_CheckSignals() != 0) signal.emplace();
                return signal.has_value();
            },
        .drop_missing = drop_missing};
    TrainReport report;
    {
        const nb::gil_scoped_release unlocked;
        report =
            fit(flow, {.x = x.view(), .context = c.view(), .weights = weights.view()}, options);
    }
    if (signal) throw std::move(*signal);
    nb::dict result;
    result["steps"] = report.steps;
    result["skipped_steps"] = report.skipped_steps;
    result["epochs"] = report.epochs;
    result["loss"] = report.loss;
    result["best_loss"] = report.best_loss;
    result["best_epoch"] = report.best_epoch;
    result["stopped_early"] = report.stopped_early;
    result["training_rows"] = report.training_rows;
    result["validation_rows"] = report.validation_rows;
    result["dropped_rows"] = report.dropped_rows;
    result["gaussian_loss"] = report.gaussian_loss;
    result["notes"] = report.notes;
    return result;
}

FlowOptions make_options(const std::string& device, const std::optional<std::string>& dtype,
                         int threads, std::uint64_t seed, const std::string& kernels) {
    FlowOptions options = FlowOptions::parse(device, dtype.value_or(""), threads);
    options.seed = seed;
    options.kernels = parse_kernels(kernels);
    return options;
}

Flow from_tensors(const std::string& definition, const std::map<std::string, nb::object>& arrays,
                  const FlowOptions& options) {
    std::map<std::string, Tensor> tensors;
    for (const auto& [name, array] : arrays) tensors[name] = Argument(array).view().clone();
    return Flow::from_tensors(definition, tensors, options);
}

/// Later ones are tried first.
void define_errors(nb::module_& module) {
    const nb::exception<Error> base(module, "Error");
    const nb::exception<ArgumentError> argument(module, "ArgumentError",
                                                nb::make_tuple(base, nb::handle(PyExc_ValueError)));
    const nb::exception<ShapeError> shape(module, "ShapeError", argument);
    const nb::exception<DefinitionError> definition(
        module, "DefinitionError", nb::make_tuple(base, nb::handle(PyExc_ValueError)));
    const nb::exception<FileError> file(module, "FileError",
                                        nb::make_tuple(base, nb::handle(PyExc_OSError)));
    const nb::exception<DeviceError> device(module, "DeviceError", base);
    const nb::exception<TrainingError> training(module, "TrainingError", base);
    const nb::exception<MemoryError> memory(module, "OutOfMemoryError",
                                            nb::make_tuple(base, nb::handle(PyExc_MemoryError)));
}

void define_flow(nb::module_& module) {
    const auto context = "context"_a = nb::none();
    const auto seed = "seed"_a = 0;
    const TrainOptions usual;
    nb::class_<Flow>(module, "Flow")
        .def_prop_ro("features", &Flow::features)
        .def_prop_ro("context", &Flow::context)
        .def_prop_ro(
            "dtype",
            [](const Flow& flow) { return flow.dtype() == DType::float32 ? "float32" : "float64"; })
        .def_prop_ro("device", [](const Flow& flow) { return flow.device().name(); })
        .def_prop_ro("definition",
                     [](const Flow& flow) {
                         return nb::module_::import_("json").attr("loads")(flow.definition());
                     })
        .def("__repr__", [](const Flow& flow) { return flow.summary(false); })
        .def(
            "summary", [](const Flow& flow) { return flow.summary(); },
            nb::call_guard<nb::gil_scoped_release>())
        .def("save", &Flow::save, "path"_a, nb::call_guard<nb::gil_scoped_release>())
        .def("log_prob", map_rows<&Flow::log_prob>, "x"_a, context, nb::kw_only(), seed)
        .def("score", map_rows<&Flow::score>, "x"_a, context, nb::kw_only(), seed)
        .def("forward", map_rows<&Flow::forward>, "x"_a, context, nb::kw_only(), seed)
        .def("inverse", map_rows<&Flow::inverse>, "z"_a, context, nb::kw_only(), seed)
        .def("sample", draw<&Flow::sample>, "count"_a, context, nb::kw_only(), seed,
             "on_device"_a = false)
        .def("sample_and_log_prob", draw<&Flow::sample_and_log_prob>, "count"_a, context,
             nb::kw_only(), seed, "on_device"_a = false)
        .def("fit", train, "x"_a, context, "weights"_a = nb::none(), nb::kw_only(),
             "epochs"_a = usual.epochs, "steps"_a = usual.steps, "batch_size"_a = usual.batch_size,
             "lr"_a = usual.optimizer.learning_rate, "cosine"_a = usual.cosine,
             "clip"_a = usual.optimizer.clip_norm, "weight_decay"_a = usual.optimizer.weight_decay,
             "loss"_a = "likelihood", "validation"_a = usual.validation,
             "patience"_a = usual.patience, "standardize"_a = usual.standardize, seed,
             "checkpoint"_a = nb::none(), "resume"_a = usual.resume,
             "drop_missing"_a = usual.drop_missing);
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param)
NB_MODULE(_core, module) {
    define_errors(module);
    define_flow(module);
    const nb::class_<FlowOptions> options(module, "Options");
    const nb::call_guard<nb::gil_scoped_release> unlocked;
    module.def("options", make_options, "device"_a, "dtype"_a.none(), "threads"_a, "seed"_a,
               "kernels"_a);
    module.def(
        "from_json",
        [](const std::string& text, const FlowOptions& how) { return Flow::from_json(text, how); },
        unlocked);
    module.def(
        "flow_for",
        [](const std::string& text, nb::handle x, nb::handle context, const FlowOptions& how) {
            return flow_for(text, {Argument(x).view(), Argument(context).view()}, how);
        },
        "definition"_a, "x"_a, "context"_a.none(), "options"_a);
    module.def("from_tensors", from_tensors);
    module.def(
        "load",
        [](const Path& path, const std::optional<Path>& weights, const FlowOptions& how) {
            return Flow::load(path, weights.value_or(Path()), how);
        },
        "path"_a, "weights"_a.none(), "options"_a, unlocked);
}

}  // namespace flowgpu::python
