#include "src/train/checkpoint.hpp"

#include <nlohmann/json.hpp>

#include "kernels/message.hpp"
#include "src/flows/model_file.hpp"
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

void restore(const io::Archive& archive, RunState& state) {
    const io::Json header = *io::parse_json(archive.metadata.at(metadata_key));
    for (const auto& [name, value] : state.identity) {
        if (header.at("identity").value(name, "") == value) continue;
        throw DefinitionError(message("the checkpoint is from a run with another ", name,
                                      "; resume with the same, or delete it"));
    }
    for (const auto& [name, view] : tensors_of(state)) {
        const nn::Record& record = archive.tensors.at(name);
        view.copy_from(Tensor::view(record.values.data(), record.shape));
    }
    std::vector<double> values(state.optimizer.state()[0].size());
    for (const auto& [name, place] : counters) values[place] = header.at("optimizer").at(name);
    state.optimizer.state()[0].copy_from(Tensor::view(values.data(), {std::ssize(values)}));

    TrainReport& report = state.report;
    report.steps = header.at("steps").get<std::int64_t>();
    report.epochs = header.at("epochs");
    report.best_epoch = header.at("best_epoch");
    report.best_loss = header.at("best_loss");
    if (report.steps < 0) throw DefinitionError("the checkpoint is damaged: its step is negative");
}

}  // namespace

void save_checkpoint(const std::filesystem::path& path, const RunState& state) {
    io::Archive archive = flows::to_archive(state.flow.model());
    for (const auto& [name, view] : tensors_of(state)) {
        if (!archive.tensors.contains(name))
            archive.tensors[name] = {view.shape(), view.to_vector()};
    }
    const TrainReport& report = state.report;
    io::Json header{{"identity", state.identity},
                    {"steps", report.steps},
                    {"epochs", report.epochs},
                    {"best_epoch", report.best_epoch},
                    {"best_loss", report.best_loss}};
    const std::vector<double> values = state.optimizer.state()[0].to_vector();
    for (const auto& [name, place] : counters) header["optimizer"][name] = values[place];
    archive.metadata[metadata_key] = header.dump();
    io::write_safetensors(path, archive);
}

void load_checkpoint(const std::filesystem::path& path, RunState& state) {
    const io::Archive archive = io::read_safetensors(path);
    const auto fail = [&](const std::string& cause) {
        throw FileError(message(path.string(), ": ", cause));
    };
    if (!archive.metadata.contains(metadata_key)) fail("this is not a checkpoint");
    try {
        flows::checked_header(archive);
        restore(archive, state);
    } catch (const DefinitionError& error) {
        fail(error.what());
    } catch (const io::Json::exception& error) {
        fail(message("the checkpoint is damaged: ", error.what()));
    } catch (const std::out_of_range&) {
        fail("the checkpoint is damaged: a tensor is missing");
    }
}

}  // namespace flowgpu::train
