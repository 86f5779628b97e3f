#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "flowgpu/flowgpu.hpp"
#include "kernels/message.hpp"

namespace flowgpu::testing {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

struct Backend {
    Device::Kind kind;
    DType dtype;
};

/// "cpu_float32" and the like, which is what test filters select by.
std::ostream& operator<<(std::ostream& stream, const Backend& backend);
std::vector<Backend> all_backends();

/// What a test on one back end needs. CUDA tests are skipped where there is no device.
class OnBackend : public ::testing::Test {
protected:
    void start(const Backend& backend);

    [[nodiscard]] bool single() const { return dtype == DType::float32; }
    /// The emulator is thousands of times slower, so it gets fewer rows.
    [[nodiscard]] bool emulated() const { return device.description().starts_with("emulator"); }
    [[nodiscard]] double tolerance(double in_single, double in_double) const {
        return single() ? in_single : in_double;
    }

    /// With random weights, since layers at the identity would show little.
    [[nodiscard]] Flow make_flow(const std::string& definition, std::uint64_t seed = 0) const {
        return Flow::from_json(
            definition, {.device = device, .dtype = dtype, .seed = seed, .random_weights = true});
    }
    [[nodiscard]] Tensor tensor(const std::vector<double>& values, const Shape& shape) const {
        return Tensor::from(values, shape, dtype, device);
    }
    [[nodiscard]] Tensor tensor(const std::vector<double>& values) const {
        return tensor(values, {std::ssize(values)});
    }
    /// Normal numbers that float32 can hold.
    [[nodiscard]] Tensor random(const Shape& shape, unsigned seed, double deviation = 1) const;
    /// Undefined for a flow without a context.
    [[nodiscard]] Tensor random_context(const Flow& flow, std::int64_t rows,
                                        unsigned seed = 99) const {
        return flow.context() == 0 ? Tensor() : random({rows, flow.context()}, seed);
    }

    Device device;
    DType dtype = DType::float32;
};

class BackendTest : public OnBackend, public ::testing::WithParamInterface<Backend> {
    void SetUp() override { start(GetParam()); }
};

/// A test on every back end for each of some named cases.
class CaseTest : public OnBackend,
                 public ::testing::WithParamInterface<std::tuple<std::string, Backend>> {
protected:
    static const std::string& name() { return std::get<0>(GetParam()); }
    void SetUp() override { start(std::get<1>(GetParam())); }
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a class
#define ON_EVERY_BACKEND(Suite)                                              \
    class Suite : public BackendTest {};                                     \
    INSTANTIATE_TEST_SUITE_P(On, Suite, ::testing::ValuesIn(all_backends()), \
                             ::testing::PrintToStringParamName())
// NOLINTEND(bugprone-macro-parentheses)

#define FOR_EACH_CASE(Suite, names)                                                          \
    INSTANTIATE_TEST_SUITE_P(                                                                \
        On, Suite,                                                                           \
        ::testing::Combine(::testing::ValuesIn(names), ::testing::ValuesIn(all_backends())), \
        [](const auto& test) {                                                               \
            return message(std::get<0>(test.param), '_', std::get<1>(test.param));           \
        })

/// max |a - b| / (1 + |b|). Infinite if the shapes differ, or if only one side is NaN.
double max_error(const Tensor& actual, const Tensor& expected);
double max_error(const Tensor& actual, const std::vector<double>& expected);
/// |a - b| / |b| in the L2 norm.
double relative_error(const Tensor& actual, const Tensor& expected);
bool same_bits(const Tensor& a, const Tensor& b);
/// A view of some rows. Undefined stays undefined.
Tensor rows_of(const Tensor& tensor, std::int64_t first, std::int64_t count);

/// How far the tape's gradients of `function` are from central differences, along random
/// directions of each leaf. The leaves are written to, and restored.
double gradient_error(const std::function<Tensor()>& function, const std::vector<Tensor>& leaves,
                      double step = 1e-6);

/// Kolmogorov and Smirnov's statistic times sqrt(n). Above 1.95 has a chance of 1 in 1000.
double kolmogorov_smirnov(std::vector<double> draws, const std::function<double(double)>& cdf);

/// Whether `body` throws an ErrorType whose message holds `text`.
template <class ErrorType, class Body>
::testing::AssertionResult throws(const Body& body, const std::string& text) {
    try {
        static_cast<void>(body());
    } catch (const ErrorType& error) {
        if (std::string(error.what()).find(text) != std::string::npos)
            return ::testing::AssertionSuccess();
        return ::testing::AssertionFailure() << "the message is: " << error.what();
    }
    return ::testing::AssertionFailure() << "nothing was thrown";
}

#define EXPECT_ERROR(ErrorType, expression, text) \
    EXPECT_TRUE(throws<ErrorType>([&] { return expression; }, text))

std::filesystem::path source_path(const std::string& relative);
/// `suffix` is ".json", ".weights.safetensors" or ".expected.safetensors".
std::filesystem::path case_path(const std::string& name, const std::string& suffix);
std::vector<std::string> case_names();
Flow load_case(const std::string& name, const FlowOptions& options = {});
std::string read_file(const std::filesystem::path& path);

/// A folder that goes away with the test.
class Scratch {
public:
    Scratch();
    ~Scratch();
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;

    std::filesystem::path operator/(const std::string& name) const { return path_ / name; }
    /// Returns the file's path.
    std::filesystem::path write(const std::string& name, const std::string& bytes) const;
    [[nodiscard]] std::ptrdiff_t file_count() const;

private:
    std::filesystem::path path_;
};

}  // namespace flowgpu::testing
