#include "src/train/checkpoint.hpp"

#include <nlohmann/json.hpp>

#include "kernels/message.hpp"
#include "src/flows/margin_records.hpp"
#include "src/io/file.hpp"

namespace flowgpu::train {
namespace {

constexpr const char* metadata_key = "flowgpu.training";
/// The optimiser's counters that carry over from step to step, by their places in its state.
const std::map<std::string, std::size_t> counters{
    {"steps", offsetof(kernels::AdamState, steps) / 8},
    {"skipped", offsetof(kernels::AdamState, skipped) / 8},
    {"skipped_in_a_row", offsetof(kernels::AdamState, skipped_in_a_row) / 8}};

/// Views of every tensor that training changes, by their names in the file.
std::map<std::string, Tensor> tensors_of(const RunState& state) {
    std::map<std::string, Tensor> tensors = state.flow.named(state.flow.parameters());
    const std::vector<Tensor>& moments = state.optimizer.state();
    for (const auto& [part, flat] : {std::pair{"mean.", moments[1]},
                                     {"variance.", moments[2]},
                                     {"best.", state.best_parameters}}) {
        for (const auto& [name, view] : state.flow.named(flat))
            tensors[message(flows::checkpoint_prefix, part, name)] = view;
    }
    return tensors;
}

}  // namespace

void save_checkpoint(const std::filesystem::path& path, const RunState& state) {
    io::Archive archive = flows::to_archive(state.flow.model(), state.format);
    for (const auto& [name, view] : tensors_of(state)) {
        if (!archive.tensors.contains(name))
            archive.tensors[name] = {view.shape(), view.to_vector()};
    }
    const TrainReport& report = state.report;
    io::Json header{{"identity", state.identity},
                    {"steps", report.steps},
                    {"epochs", report.epochs},
                    {"best_epoch", report.best_epoch},
                    {"best_loss", report.best_epoch > 0 ? report.best_loss : 0}};
    const std::vector<double> values = state.optimizer.state()[0].to_vector();
    for (const auto& [name, place] : counters) header["optimizer"][name] = values[place];
    archive.metadata[metadata_key] = header.dump();
    io::write_safetensors(path, archive);
}

template <class Body>
auto Checkpoint::reading(Body body) const {
    const auto failure = [&](const std::string& cause) {
        return FileError(message(path_.string(), ": ", cause));
    };
    try {
        return body();
    } catch (const DefinitionError& error) {
        throw failure(error.what());
    } catch (const io::Json::exception& error) {
        throw failure(message("the checkpoint is damaged: ", error.what()));
    } catch (const std::out_of_range&) {
        throw failure("the checkpoint is damaged: a tensor is missing");
    }
}

Checkpoint::Checkpoint(std::filesystem::path path)
    : path_(std::move(path)), archive_(io::read_safetensors(path_)) {
    reading([&] {
        if (!archive_.metadata.contains(metadata_key))
            throw DefinitionError("this is not a checkpoint");
        format_ = flows::checked_header(archive_)["format"];
        header_ = io::parse_json(archive_.metadata.at(metadata_key));
    });
}

void Checkpoint::require_same(const std::string& name, const std::string& value) const {
    if (header_->at("identity").value(name, "") == value) return;
    throw DefinitionError(message("the checkpoint is from a run with another ", name,
                                  "; resume with the same, or delete it"));
}

TrainOptions Checkpoint::with_its_defaults(TrainOptions options) const {
    if (format_ > 1) return options;
    const auto saved = [&](const char* name) {
        return reading([&] { return header_->at("identity").value(name, ""); });
    };
    const TrainOptions usual;
    const std::string schedule = saved("learning rate or schedule");
    AdamOptions& adam = options.optimizer;
    if (adam.learning_rate == usual.optimizer.learning_rate && schedule.starts_with("0.001 "))
        adam.learning_rate = 1e-3;
    if (adam.clip_norm == usual.optimizer.clip_norm && saved("optimiser").ends_with(" 0"))
        adam.clip_norm = 0;
    if (schedule.ends_with(" 0")) options.cosine = false;
    if (options.batch_size == usual.batch_size) options.batch_size = 256;
    return options;
}

flows::Scalings Checkpoint::scalings(const flows::Model& model) const {
    return reading([&] {
        require_same("definition", model.recipe().definition);
        nn::Records records = archive_.tensors;
        return flows::take_scalings(records, model.recipe().unfitted_scalings());
    });
}

void Checkpoint::restore(RunState& state) const {
    reading([&] {
        for (const auto& [name, value] : state.identity) require_same(name, value);
        for (const auto& [name, view] : tensors_of(state)) {
            const nn::Record& record = archive_.tensors.at(name);
            view.copy_from(Tensor::view(record.values.data(), record.shape));
        }
        std::vector<double> values(state.optimizer.state()[0].size());
        for (const auto& [name, place] : counters)
            values[place] = header_->at("optimizer").at(name);
        state.optimizer.state()[0].copy_from(Tensor::view(values.data(), {std::ssize(values)}));

        TrainReport& report = state.report;
        report.steps = header_->at("steps").get<std::int64_t>();
        report.epochs = header_->at("epochs");
        report.best_epoch = header_->at("best_epoch");
        if (report.best_epoch > 0) report.best_loss = header_->at("best_loss");
        if (report.steps < 0)
            throw DefinitionError("the checkpoint is damaged: its step is negative");
        state.format = format_;
    });
}

}  // namespace flowgpu::train
