// What only the emulator can observe of specialised kernels: when they are compiled and run, and
// what takes their place. A process keeps its kernels, so each test has shapes of its own.

#include <cstdlib>

#include "kernels/cuda/runtime.hpp"
#include "kernels/cuda/toolchain.hpp"
#include "src/flows/model.hpp"
#include "tests/emulator/emulator.hpp"
#include "tests/support/program.hpp"

namespace flowgpu::testing {
namespace {

/// Sets a variable of the environment, or with null removes it, for as long as this lives.
class Setting {
public:
    Setting(const char* name, const char* value) : name_(name) {
        if (const char* old = std::getenv(name)) old_ = old;
        set(value);
    }
    ~Setting() { set(old_ ? old_->c_str() : nullptr); }
    Setting(const Setting&) = delete;
    Setting& operator=(const Setting&) = delete;

private:
    void set(const char* value) const {
        value == nullptr ? unsetenv(name_) : setenv(name_, value, 1);
    }

    const char* name_;
    std::optional<std::string> old_;
};

class EmulatedKernels : public OnBackend {
    void SetUp() override { start({Device::Kind::cuda, DType::float32}); }
    void TearDown() override { emulator::controls() = {}; }

protected:
    static std::string spline(int bins) {
        return message(
            R"({"type": "NSF", "features": 2, "transforms": 1, "hidden_features": [16], "bins": )",
            bins, '}');
    }

    Scratch cache;

private:
    Setting kernels_{"FLOWGPU_KERNELS", nullptr};
    Setting folder_{"FLOWGPU_CACHE", (cache / "").c_str()};
};

TEST_F(EmulatedKernels, AreCompiledOnceForEachShapeAndOnlyWhenAskedFor) {
    const Flow flow = make_flow(spline(11));
    const Tensor x = random({70, 2}, 1);
    const Tensor out = Tensor::empty({70}, dtype, device);
    const int compiled = emulator::compilations;
    flow.prepare({Method::log_prob});
    EXPECT_EQ(emulator::compilations, compiled + 1);
    EXPECT_EQ(cache.file_count(), 1);

    const emulator::Counters warm = emulator::counters();
    const int launched = emulator::specialised_launches;
    flow.log_prob_into(out, x);
    flow.log_prob_into(rows_of(out, 0, 1), rows_of(x, 0, 1));
    EXPECT_EQ(emulator::specialised_launches, launched + 2);
    EXPECT_EQ(emulator::counters().launches, warm.launches + 2);
    EXPECT_EQ(emulator::counters().allocations, warm.allocations);
    EXPECT_EQ(emulator::counters().synchronisations, warm.synchronisations);

    flow.parameters().copy_from(random(flow.parameters().shape(), 2, 0.3));
    for (const Flow& other : {flow, make_flow(spline(11), 7)})
        EXPECT_LT(
            max_error(other.log_prob(x), other.to({Device::cpu()}).log_prob(x.to(Device::cpu()))),
            1e-5);
    EXPECT_EQ(emulator::compilations, compiled + 1);
}

TEST_F(EmulatedKernels, GiveWayToTheInterpreterWithoutACompiler) {
    emulator::controls().has_compiler = false;
    const Flow flow = make_flow(spline(12));
    const Tensor x = random({5, 2}, 1);
    EXPECT_LT(max_error(flow.log_prob(x), flow.to({Device::cpu()}).log_prob(x.to(Device::cpu()))),
              1e-5);
    EXPECT_NE(flow.summary().find("log_prob:  interpreter, since NVRTC is missing"),
              std::string::npos)
        << flow.summary();
    EXPECT_ERROR(DeviceError,
                 flow.to({.device = device, .kernels = Kernels::specialised}).log_prob(x),
                 "NVRTC is missing");
}

TEST_F(EmulatedKernels, ThatAreWrongGiveWayAndAreReported) {
    const Flow flow = make_flow(spline(13));
    const Tensor x = random({5, 2}, 1);
    emulator::controls().half_product_error =
        1e-2F;  // in one lane, and only these kernels have the instruction
    ::testing::internal::CaptureStderr();
    const Tensor log_prob = flow.log_prob(x);
    EXPECT_NE(::testing::internal::GetCapturedStderr().find("differs from the CPU"),
              std::string::npos);
    EXPECT_LT(max_error(log_prob, flow.to({Device::cpu()}).log_prob(x.to(Device::cpu()))), 1e-5);
    EXPECT_NE(flow.model()
                  .kernel_names(Method::log_prob)
                  .find("interpreter, since its specialised kernel differs"),
              std::string::npos);
    EXPECT_ERROR(DeviceError,
                 flow.to({.device = device, .kernels = Kernels::specialised}).log_prob(x),
                 "does not agree with the CPU");
}

/// Each of the header's functions, called from a kernel that the test supplies.
TEST_F(EmulatedKernels, InAnExportedHeaderGiveTheLibrarysResults) {
    // The second flow is wide enough for tiles of 16 rows, where the warp takes two turns.
    for (const auto& [width, mixed] : {std::pair{14, true}, {200, false}}) {
        const Flow flow = Flow::from_json(
            message(
                R"({"type": "NSF", "features": 3, "context": 2, "transforms": 1, "hidden_features": [)",
                width, "]}"),
            {.device = Device::cpu(), .mixed_precision = mixed, .random_weights = true});
        const std::string header = export_header(
            flow, "mine",
            {Method::log_prob, Method::score, Method::forward, Method::inverse, Method::sample});
        const std::string source = R"(
            #include <emulated_ptx.hpp>
            namespace mine::detail::flowgpu::kernels { namespace ptx = ::flowgpu::kernels::ptx; }
            )" + header + R"(
            struct Row { mine::Real x[3], context[2], sums[5], results[4][3]; };
            extern "C" __global__ void flowgpu_kernel(const mine::detail::Launch, Row* rows) {
                __shared__ mine::Workspace workspace;
                auto& [x, context, sums, results] = rows[threadIdx.x];
                sums[0] = mine::log_prob(workspace, x, context);
                sums[1] = mine::score(workspace, x, results[0], context);
                sums[2] = mine::forward(workspace, x, results[1], context);
                sums[3] = mine::inverse(workspace, x, results[2], context);
                sums[4] = mine::sample(workspace, results[3], 9, 100, context);
            })";
        const Tensor given = randn({32, 22}, 1, flow.dtype());
        const Tensor rows = given.to(device);
        kernels::cuda::load_kernel(kernels::cuda::compile(source, 90).image, 0, device)(
            {1, 32}, device, {}, static_cast<const kernels::Word*>(rows.bytes()));

        const Tensor x = slice(given, 1, 0, 3);
        const Tensor context = slice(given, 1, 3, 5);
        const Score score = flow.score(x, context);
        const Mapped forward = flow.forward(x, context);
        const Mapped inverse = flow.inverse(x, context);
        const Samples draws = flow.with({.first_row = 100}).sample_and_log_prob(1, context, 9);
        std::vector<Tensor> expected;
        for (const Tensor& part :
             {x, context, score.log_prob, score.log_prob, forward.ladj, inverse.ladj,
              draws.log_prob, score.gradient, forward.value, inverse.value, draws.x})
            expected.push_back(reshape(part, {32, -1}));
        EXPECT_LT(max_error(rows, concatenate(expected, 1)), 2e-5) << width;
    }
}

class EmulatedProgram : public Program {
protected:
    EmulatedProgram() { program = FLOWGPU_EMULATED_PROGRAM; }
};

TEST_F(EmulatedProgram, RunsATrainedModelThroughSpecialisedKernelsWhateverTheCacheHolds) {
    scratch.write("flow.json",
                  R"({"type": "NSF", "features": 2, "transforms": 2, "hidden_features": [16]})");
    const Tensor data = randn({500, 2}, 1);
    write_array(scratch / "x.npy", data + square(data) / 4);
    ASSERT_EQ(run("train flow.json --input x.npy --epochs 5 --device cpu --output m.safetensors"),
              0)
        << err;
    const Flow flow = Flow::load(scratch / "m.safetensors");

    const std::string cached = "FLOWGPU_CACHE=cache";
    const std::string on_card = " m.safetensors --device cuda --kernels specialised ";
    ASSERT_EQ(run("sample" + on_card + "--count 50 --seed 3 --output drawn.npy", cached), 0) << err;
    const Tensor drawn = read_array(scratch / "drawn.npy");
    EXPECT_LT(max_error(drawn, flow.sample(50, {}, 3)), 1e-5);

    const std::string evaluate = "log-prob" + on_card + "--input drawn.npy";
    ASSERT_EQ(run(evaluate, cached), 0) << err;
    const std::string first = out;
    EXPECT_LT(
        max_error(read_array(scratch.write("out.csv", out)), flow.log_prob(drawn).to_vector()),
        1e-5);
    ASSERT_EQ(run(evaluate, cached + " PATH=/nowhere"), 0)
        << "without an assembler it cannot compile: " << err;
    EXPECT_EQ(out, first);
    for (const auto& file : std::filesystem::directory_iterator(scratch / "cache"))
        std::filesystem::resize_file(file, file.file_size() - 1);
    for (const std::string& cache : {cached, std::string("FLOWGPU_CACHE=flow.json/unwritable")}) {
        ASSERT_EQ(run(evaluate, cache), 0) << err;
        EXPECT_EQ(out, first);
    }
}

}  // namespace
}  // namespace flowgpu::testing
