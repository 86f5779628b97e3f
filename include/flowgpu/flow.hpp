#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "flowgpu/custom.hpp"

#pragma GCC visibility push(default)
namespace flowgpu {

namespace flows {
class Model;
}

class NormalizingFlow;

/// The evaluations that have a kernel each.
enum class Method : std::uint8_t { log_prob, score, forward, inverse, sample, sample_and_log_prob };

struct FlowOptions {
    Device device;
    /// By default float32, or float64 for a file that holds float64 weights. Left out, it also lets
    /// `fit` change the flow to float64 for data that float32 cannot hold.
    std::optional<DType> dtype;
    /// Seeds the weights, masks and orders of a fresh flow.
    std::uint64_t seed = 0;
    /// Lets CUDA round the operands of float32 products to 10 bits, for a third of the work.
    bool tf32 = false;
    /// Runs the conditioners in float32 and all else in float64, which is then the dtype.
    bool mixed_precision = false;
    /// Layer types of your own, by the names that definitions call them.
    std::map<std::string, LayerFactory> types;
    Kernels kernels = Kernels::automatic;
    /// A fresh flow's layers start at or near the identity. With this, all their weights are
    /// random, as in Zuko, which suits checks and benchmarks.
    bool random_weights = false;

    /// From the names that Device::parse takes, and "float32", "float64", "mixed" or "" for the
    /// default. `threads` applies to a CPU.
    static FlowOptions parse(std::string_view device, std::string_view precision, int threads = 0);
};

/// What evaluations may be told besides their tensors. See Flow::with.
struct CallSettings {
    /// Of the probes of a Hutchinson trace. Draws take their seed as an argument.
    std::uint64_t seed = 0;
    /// Row r gets the draw, or the probes, of row first_row + r. So work can be done in pieces.
    std::int64_t first_row = 0;
    /// Zeros of shape (..., 3) that ODE solves add to (see SolveReport::of), or undefined.
    Tensor report;
    /// The device's memory to work in, instead of the library's own. One call uses it at a time.
    std::span<std::byte> workspace;
    /// Spreads each discrete feature over its cell with noise from `seed`, as training must.
    bool dequantize = false;
};

struct Samples {
    Tensor x;
    Tensor log_prob;
};

struct Score {
    Tensor log_prob;
    Tensor gradient;
};

/// A normalizing flow: a transform from data x to latent z, and a base distribution of z.
/// Copies share their parameters. Any number of threads may evaluate one flow at once.
///
/// x and z have the shape (..., features), and ladj and log_prob the shape (...). A context has the
/// shape (..., context), or is a single row that serves all rows. Tensors must have the flow's
/// dtype and be on its device; work runs on the stream of the first one. Anything else throws
/// ShapeError or ArgumentError. A row that fails holds NaN, and changes no other row.
class Flow {
public:
    /// A fresh flow from the text of a JSON definition. Throws DefinitionError.
    static Flow from_json(std::string_view definition, const FlowOptions& options = {});
    /// A model file, or a fresh flow from a file with a definition. Throws FileError or
    /// DefinitionError.
    static Flow load(const std::filesystem::path& path, const FlowOptions& options = {});
    /// A definition, with the weights that Zuko saved by safetensors. Empty `weights` are none.
    static Flow load(const std::filesystem::path& definition, const std::filesystem::path& weights,
                     const FlowOptions& options = {});
    /// A definition, with tensors under Zuko's names.
    static Flow from_tensors(std::string_view definition,
                             const std::map<std::string, Tensor>& tensors,
                             const FlowOptions& options = {});
    /// A flow without layers.
    static Flow standard_normal(int features, const FlowOptions& options = {});
    /// Writes a model file. If that fails, an earlier file at the path stays whole.
    void save(const std::filesystem::path& path) const;
    /// A copy with parameters of its own. It knows this flow's types too.
    [[nodiscard]] Flow to(const FlowOptions& options) const;

    /// The same flow, with these settings for its evaluations.
    [[nodiscard]] Flow with(CallSettings settings) const;
    [[nodiscard]] const CallSettings& settings() const { return settings_; }

    [[nodiscard]] int features() const;
    [[nodiscard]] int context() const;
    [[nodiscard]] DType dtype() const;
    [[nodiscard]] const Device& device() const;
    /// JSON, with every default written out.
    [[nodiscard]] const std::string& definition() const;
    /// The layers and the parameter count, for people. `with_kernels` adds which kernels run and
    /// why, and so compiles them.
    [[nodiscard]] std::string summary(bool with_kernels = true) const;
    /// Whether the weights are still those that the flow was made with, even if saved and loaded.
    [[nodiscard]] bool is_fresh() const;

    /// The names of the columns that it was trained on, if they had any.
    [[nodiscard]] const std::vector<std::string>& column_names() const;
    [[nodiscard]] const std::vector<std::string>& context_names() const;

    /// All trainable numbers in one flat leaf of the tape. Writing to it changes the flow.
    [[nodiscard]] Tensor parameters() const;
    /// Views, under Zuko's names, of a tensor that is shaped like `parameters()`.
    [[nodiscard]] std::map<std::string, Tensor> named(const Tensor& flat) const;

    /// The distribution under a context, as Zuko's flow(c).
    NormalizingFlow operator()(const Tensor& context = {}) const;

    // These three, and the two kinds of rsample, are recorded on the tape.
    /// -inf outside the support.
    [[nodiscard]] Tensor log_prob(const Tensor& x, const Tensor& context = {}) const;
    /// z and log |det dz/dx|.
    [[nodiscard]] Mapped forward(const Tensor& x, const Tensor& context = {}) const;
    /// x and log |det dx/dz|.
    [[nodiscard]] Mapped inverse(const Tensor& z, const Tensor& context = {}) const;

    /// Draws of shape (count, features), or (..., count, features) for contexts (..., context).
    /// A row's draw depends only on the seed and on its position.
    [[nodiscard]] Tensor sample(std::int64_t count, const Tensor& context = {},
                                std::uint64_t seed = 0) const;
    [[nodiscard]] Samples sample_and_log_prob(std::int64_t count, const Tensor& context = {},
                                              std::uint64_t seed = 0) const;

    /// The same draws on the tape, as functions of the context and the parameters.
    [[nodiscard]] Tensor rsample(std::int64_t count, const Tensor& context = {},
                                 std::uint64_t seed = 0) const;
    [[nodiscard]] Samples rsample_and_log_prob(std::int64_t count, const Tensor& context = {},
                                               std::uint64_t seed = 0) const;

    /// log_prob and its gradient by x, from one pass, and off the tape.
    [[nodiscard]] Score score(const Tensor& x, const Tensor& context = {}) const;

    // The same, off the tape, into the caller's tensors, of which an undefined one is skipped. Once
    // warm, they do not synchronise, and unless the flow has continuous or registered layers, do
    // not allocate.
    void log_prob_into(const Tensor& log_prob, const Tensor& x, const Tensor& context = {}) const;
    void score_into(const Tensor& log_prob, const Tensor& gradient, const Tensor& x,
                    const Tensor& context = {}) const;
    void forward_into(const Tensor& z, const Tensor& ladj, const Tensor& x,
                      const Tensor& context = {}) const;
    void inverse_into(const Tensor& x, const Tensor& ladj, const Tensor& z,
                      const Tensor& context = {}) const;
    /// The rows of x are shared out evenly among the rows of the context, in order.
    void sample_into(const Tensor& x, const Tensor& log_prob, const Tensor& context = {},
                     std::uint64_t seed = 0) const;

    /// Adds the gradient of sum(weights log_prob) by the parameters to `gradient`, and returns
    /// log_prob. It needs one pass, where the tape needs two.
    Tensor add_gradient(const Tensor& gradient, const Tensor& weights, const Tensor& x,
                        const Tensor& context = {}) const;

    /// Compiles what the `_into` methods run, so that they start warm, and returns how many bytes
    /// of workspace are enough for any of them.
    std::size_t prepare() const;
    /// The same for some methods alone. On CUDA each takes seconds, unless its kernel is cached.
    std::size_t prepare(const std::vector<Method>& methods) const;

    /// For the library's own use.
    [[nodiscard]] flows::Model& model() const { return *model_; }

private:
    explicit Flow(std::shared_ptr<flows::Model> model) : model_(std::move(model)) {}

    std::shared_ptr<flows::Model> model_;
    CallSettings settings_;
};

/// A distribution of x: a flow under a context, with any transforms of your own in front of it.
/// Shapes are Zuko's: with contexts (M, context), draws are (count, M, features). That holds for a
/// flow that takes no context too, so that it can be the base of a transform that does.
class NormalizingFlow {
public:
    NormalizingFlow(Flow flow, Tensor context)
        : flow_(std::move(flow)), context_(std::move(context)) {}
    /// The distribution of x, where transform(x) follows `base`.
    NormalizingFlow(const AnyTransform& transform, NormalizingFlow base);

    /// From x to the latent z.
    [[nodiscard]] AnyTransform transform() const;
    [[nodiscard]] Tensor log_prob(const Tensor& x) const;
    [[nodiscard]] Samples rsample_and_log_prob(std::int64_t count, std::uint64_t seed = 0) const;
    [[nodiscard]] Tensor rsample(std::int64_t count, std::uint64_t seed = 0) const {
        return rsample_and_log_prob(count, seed).x;
    }
    [[nodiscard]] Tensor sample(std::int64_t count, std::uint64_t seed = 0) const;

private:
    Flow flow_;
    Tensor context_;
    std::vector<AnyTransform> before_;
};

}  // namespace flowgpu
#pragma GCC visibility pop
