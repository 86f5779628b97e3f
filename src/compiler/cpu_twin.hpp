#pragma once

#include "src/compiler/harness.hpp"
#include "src/compiler/self_check.hpp"

namespace flowgpu::compiler {

/// A subject's program on one thread of the CPU, with its own copy of the weights.
class CpuTwin {
public:
    /// `seed` is that of its launches.
    CpuTwin(const Subject& subject, std::uint64_t seed);

    [[nodiscard]] const Harness& harness() const { return harness_; }
    [[nodiscard]] const std::optional<kernels::Solver>& solver() const { return program_.solver; }
    /// Half the width of the interval that the first bounded bijection bends, or 1.
    [[nodiscard]] double bound() const;
    [[nodiscard]] bool has_finite_weights() const;

    /// Moves the subject's weights and bounds, in place of any earlier nudges.
    void nudge(Nudges& nudges);
    /// Adds the trajectories that a backward solve starts from, if this is one.
    [[nodiscard]] Arrays with_trajectories(Arrays inputs, std::int64_t rows) const;
    [[nodiscard]] Tables run(const Arrays& inputs, std::int64_t rows) const {
        return harness_.run(with_trajectories(inputs, rows), 0, rows);
    }

private:
    void load(kernels::Program program, const Tensor& parameters, const Tensor& extras);

    kernels::Program program_;
    Tensor parameters_, extras_;
    std::unique_ptr<kernels::Executable> executable_;
    std::unique_ptr<kernels::Executable> forward_solve_;  ///< only for a backward one
    Harness harness_;
};

}  // namespace flowgpu::compiler
