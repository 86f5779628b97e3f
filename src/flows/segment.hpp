#pragma once

#include "flowgpu/autodiff.hpp"
#include "flowgpu/transform.hpp"
#include "src/compiler/builder.hpp"
#include "src/nn/parameters.hpp"

namespace flowgpu::flows {

using compiler::Gradients;

enum class Task : std::uint8_t { forward, inverse, log_prob, sample };

/// Which program of a segment is meant.
struct Use {
    Task task;
    Gradients gradients = Gradients::none;
    bool wants_ladj = true;
};

/// One evaluation, on tensors that have been checked. Undefined ones are skipped.
struct Call {
    Task task;
    Shape batch;
    Tensor in, context;
    std::int64_t context_repeat = 1;  ///< how many rows each row of the context serves
    std::uint64_t seed = 0;
    std::int64_t first_row = 0;  ///< of the seed's sequence
    Device device;
    Tensor more_rows;  ///< a float64 number on the device that is added to first_row, so that a
                       ///< graph draws anew
    Tensor report;     ///< (..., 3), added to by ODE solves
    std::span<std::byte> workspace;
    bool wants_ladj = true;   ///< an ODE solve is much cheaper without
    bool dequantize = false;  ///< see CallSettings
};

/// A stretch of a flow's layers that is evaluated in one go, and is one node of the tape.
class Segment {
public:
    virtual ~Segment() = default;

    /// `ladj` holds log_prob in the tasks that have one. Only a Chain offers those.
    [[nodiscard]] virtual Mapped apply(const Call& call) const = 0;
    /// Which kind of kernel runs, and why, for people.
    [[nodiscard]] virtual std::string kernel_name(const Use& use) const = 0;
    /// See Flow::prepare.
    [[nodiscard]] virtual std::size_t prepare(const Use& /*use*/) const { return 0; }
    /// Whether it runs without the host's help, so that a CUDA graph can hold it.
    [[nodiscard]] virtual bool is_fused() const = 0;
};

using SegmentPointer = std::shared_ptr<const Segment>;

SegmentPointer make_inverse(SegmentPointer segment);

using enum kernels::port::Port;

/// The tensors of a backward pass. In Task::sample, `g_ladj` is the cotangent of -log_prob.
struct Cotangents {
    Tensor g_out, g_ladj;
    Tensor g_in, g_context;  ///< written, a row for each row
    Tensor g_parameters;     ///< added to
};

/// A segment that is one kernel.
class Stage : public Segment, public std::enable_shared_from_this<Stage> {
public:
    Stage(std::shared_ptr<const nn::Parameters> parameters, int features)
        : parameters_(std::move(parameters)), features_(features) {}

    [[nodiscard]] Mapped apply(const Call& call) const override;
    [[nodiscard]] bool is_fused() const final { return true; }

    /// Writes the results, off the tape. With cotangents, the same kernel also runs backward.
    void evaluate(Call call, const Mapped& results, Cotangents cotangents = {}) const;

protected:
    virtual void run(Task task, Gradients gradients, const kernels::Launch& launch,
                     const Device& device) const = 0;

    [[nodiscard]] const nn::Parameters& parameters() const { return *parameters_; }

private:
    [[nodiscard]] std::vector<Tensor> pull_back(Call call, const Pullback& pull) const;

    std::shared_ptr<const nn::Parameters> parameters_;
    int features_;
};

}  // namespace flowgpu::flows
