#include "tests/support/testing.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <random>

namespace flowgpu::testing {

namespace fs = std::filesystem;

std::ostream& operator<<(std::ostream& stream, const Backend& backend) {
    return stream << (backend.kind == Device::Kind::cpu ? "cpu_" : "cuda_")
                  << name_of(backend.dtype);
}

std::vector<Backend> all_backends() {
    return {{Device::Kind::cpu, DType::float32},
            {Device::Kind::cpu, DType::float64},
            {Device::Kind::cuda, DType::float32},
            {Device::Kind::cuda, DType::float64}};
}

void OnBackend::start(const Backend& backend) {
    dtype = backend.dtype;
    if (backend.kind == Device::Kind::cpu) return;
    try {
        device = Device::cuda();
    } catch (const DeviceError& error) {
        GTEST_SKIP() << error.what();
    }
}

Tensor OnBackend::random(const Shape& shape, unsigned seed, double deviation) const {
    std::mt19937 generator(seed);
    std::normal_distribution<float> normal(0, static_cast<float>(deviation));
    std::vector<double> values(shape.size());
    for (double& value : values) value = normal(generator);
    return tensor(values, shape);
}

double max_error(const Tensor& actual, const std::vector<double>& expected) {
    const std::vector<double> values = actual.to_vector();
    if (values.size() != expected.size()) return infinity;
    double worst = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
        if (values[i] == expected[i] || (std::isnan(values[i]) && std::isnan(expected[i])))
            continue;
        const double error = std::abs(values[i] - expected[i]) / (1 + std::abs(expected[i]));
        worst = std::isnan(error) ? infinity : std::max(worst, error);
    }
    return worst;
}

double max_error(const Tensor& actual, const Tensor& expected) {
    return actual.shape() == expected.shape() ? max_error(actual, expected.to_vector()) : infinity;
}

double relative_error(const Tensor& actual, const Tensor& expected) {
    if (actual.shape() != expected.shape()) return infinity;
    const std::vector<double> a = actual.to_vector();
    const std::vector<double> b = expected.to_vector();
    double difference = 0;
    double norm = 0;
    for (std::size_t i = 0; i < a.size(); ++i) {
        difference += (a[i] - b[i]) * (a[i] - b[i]);
        norm += b[i] * b[i];
    }
    if (std::isnan(difference)) return infinity;
    return difference == 0 ? 0 : std::sqrt(difference / norm);
}

bool same_bits(const Tensor& a, const Tensor& b) {
    const std::vector<double> left = a.to_vector();
    const std::vector<double> right = b.to_vector();
    return a.shape() == b.shape() &&
           (left.empty() ||
            std::memcmp(left.data(), right.data(), left.size() * sizeof(double)) == 0);
}

Tensor rows_of(const Tensor& tensor, std::int64_t first, std::int64_t count) {
    return tensor.defined() ? slice(tensor, 0, first, first + count) : Tensor();
}

double gradient_error(const std::function<Tensor()>& function, const std::vector<Tensor>& leaves,
                      double step) {
    const Tensor output = function();
    const Tensor weights = randn(output.shape(), 1, output.dtype(), output.device());
    const std::vector<Tensor> gradients = grad({output}, leaves, {{weights}});
    double worst = 0;
    for (std::size_t i = 0; i < leaves.size(); ++i) {
        const Tensor original = leaves[i].detach().clone();
        for (const int seed : {2, 3}) {
            const Tensor direction =
                randn(original.shape(), seed, original.dtype(), original.device());
            const auto moved = [&](double by) {
                leaves[i].copy_from(original + by * direction);
                return sum(function() * weights).item();
            };
            const double numerical = (moved(step) - moved(-step)) / (2 * step);
            worst =
                std::max(worst, max_error(sum(gradients[i] * direction), std::vector{numerical}));
        }
        leaves[i].copy_from(original);
    }
    return worst;
}

double kolmogorov_smirnov(std::vector<double> draws, const std::function<double(double)>& cdf) {
    std::ranges::sort(draws);
    const auto count = static_cast<double>(draws.size());
    double largest = 0;
    for (std::size_t i = 0; i < draws.size(); ++i) {
        const double gap =
            std::abs(cdf(draws[i]) - (static_cast<double>(i) + 0.5) / count) + 0.5 / count;
        largest = std::isnan(gap) ? infinity : std::max(largest, gap);
    }
    return largest * std::sqrt(count);
}

fs::path source_path(const std::string& relative) {
    return fs::path(FLOWGPU_SOURCE_DIR) / relative;
}

fs::path case_path(const std::string& name, const std::string& suffix) {
    return source_path("tests/reference/cases/" + name + suffix);
}

std::vector<std::string> case_names() {
    std::vector<std::string> names;
    for (const auto& file : fs::directory_iterator(source_path("tests/reference/cases"))) {
        if (file.path().extension() == ".json") names.push_back(file.path().stem());
    }
    std::ranges::sort(names);
    return names;
}

Flow load_case(const std::string& name, const FlowOptions& options) {
    return Flow::load(case_path(name, ".json"), case_path(name, ".weights.safetensors"), options);
}

std::string read_file(const fs::path& path) {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
}

Scratch::Scratch()
    : path_(fs::temp_directory_path() / message("flowgpu-test-", std::random_device{}())) {
    fs::create_directory(path_);
}

Scratch::~Scratch() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
}

fs::path Scratch::write(const std::string& name, const std::string& bytes) const {
    std::ofstream(path_ / name, std::ios::binary) << bytes;
    return path_ / name;
}

std::ptrdiff_t Scratch::file_count() const {
    return std::distance(fs::directory_iterator(path_), {});
}

}  // namespace flowgpu::testing
