#include "tests/fuzz/targets.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "src/flows/model_file.hpp"
#include "src/io/table.hpp"

namespace flowgpu::fuzz {
namespace {

void require(bool condition, const char* fault) {
    if (!condition) throw std::logic_error(fault);
}

template <class Body>
bool accepted(Body body) {
    try {
        body();
        return true;
    } catch (const Error&) {
        return false;
    }
}

/// A file in memory that holds these bytes until the next call.
std::filesystem::path file_of(std::string_view bytes) {
    static const int file = memfd_create("fuzz", 0);
    require(
        ftruncate(file, 0) == 0 && pwrite(file, bytes.data(), bytes.size(), 0) == std::ssize(bytes),
        "cannot write the input");
    return "/proc/self/fd/" + std::to_string(file);
}

/// The limits allow flows that take minutes to build, so only small ones go further than a recipe.
bool is_small(const flows::FlowRecipe& recipe) {
    double parameters = recipe.base.layer.parameter_count;
    for (const flows::LayerRecipe& layer : recipe.layers) parameters += layer.parameter_count;
    return parameters < 4000 && recipe.layers.size() <= 8 && recipe.widths.features <= 8 &&
           recipe.widths.context <= 8;
}

void evaluate(const Flow& flow) {
    // An ODE may be told to take millions of steps.
    if (!flow.model().segments().empty()) return static_cast<void>(flow.prepare());
    const Tensor context =
        flow.context() > 0 ? randn({1, flow.context()}, 0, flow.dtype()) : Tensor();
    grad(flow.log_prob(flow.sample(4, context), context), flow.parameters());
}

using Open = decltype(&io::open_text);

std::vector<double> numbers_of(Open open, const std::filesystem::path& path,
                               const ReadOptions& options, std::int64_t chunk) {
    const std::unique_ptr<io::TableSource> source = open(path, options);
    chunk = source->width() > 1000 ? 1 : chunk;
    const Tensor rows = Tensor::empty({chunk, source->width()}, DType::float64);
    std::vector<double> numbers;
    for (std::int64_t count = chunk; count == chunk;) {
        count = source->read(rows);
        numbers.insert(numbers.end(), rows.data<double>(),
                       rows.data<double>() + count * source->width());
    }
    require(source->progress() >= 0 && source->progress() <= 1, "the progress is out of range");
    return numbers;
}

/// The size of the input picks the options.
void table(Open open, std::string_view bytes) {
    const auto choices = std::to_array<ReadOptions>({{},
                                                     {.width = 3},
                                                     {.columns = {"2", "1"}},
                                                     {.names = {"b", "a"}},
                                                     {.header = true},
                                                     {.header = false}});
    const ReadOptions& options = choices[bytes.size() % choices.size()];
    const std::filesystem::path path = file_of(bytes);
    std::vector<double> whole;
    if (!accepted([&] { whole = numbers_of(open, path, options, 64); })) return;
    const std::vector<double> pieces = numbers_of(open, path, options, 1);
    require(std::ranges::equal(std::as_bytes(std::span(whole)), std::as_bytes(std::span(pieces))),
            "the numbers depend on the size of the chunks");
}

}  // namespace

void definition(std::string_view bytes) {
    flows::FlowRecipe recipe;
    if (!accepted([&] { recipe = flows::read_definition(*io::parse_json(bytes), {}); })) return;
    require(flows::read_definition(*io::parse_json(recipe.definition), {}).definition ==
                recipe.definition,
            "the definition does not read back as itself");
    if (is_small(recipe))
        accepted([&] {
            evaluate(Flow::from_json(bytes, {.device = Device::cpu(1), .random_weights = true}));
        });
}

void safetensors(std::string_view bytes) {
    accepted([&] {
        const std::filesystem::path path = file_of(bytes);
        const io::Json header = flows::checked_header(io::read_safetensors(path));
        if (is_small(flows::read_definition(header["definition"], {})))
            evaluate(Flow::load(path, FlowOptions{Device::cpu(1)}));
    });
}

void npy(std::string_view bytes) { table(io::open_npy, bytes); }
void text(std::string_view bytes) { table(io::open_text, bytes); }

}  // namespace flowgpu::fuzz
