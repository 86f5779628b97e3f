#pragma once

#include "src/compiler/harness.hpp"
#include "src/compiler/self_check.hpp"

namespace flowgpu::compiler {

/// A subject's program on one thread of the CPU, with its own copy of the weights.
class CpuTwin {
public:
    explicit CpuTwin(const Subject& subject);

    [[nodiscard]] const Harness& harness() const { return harness_; }
    [[nodiscard]] const std::optional<kernels::Solver>& solver() const { return solver_; }
    /// Half the width of the interval that the first bounded bijection bends, or 1.
    [[nodiscard]] double bound() const { return bound_; }
    [[nodiscard]] bool has_finite_weights() const;

    /// Packs the subject's weights with nudges, in place of any earlier ones.
    void nudge_weights(Nudges& nudges, const Precision& precision);
    /// Adds the trajectories that a backward solve starts from, if this is one.
    [[nodiscard]] Arrays with_trajectories(Arrays inputs, std::int64_t rows) const;
    [[nodiscard]] Tables run(const Arrays& inputs, std::int64_t rows) const {
        return harness_.run(with_trajectories(inputs, rows), 0, rows);
    }

private:
    void pack(const Tensor& parameters, const Tensor& extras);

    Tensor parameters_, extras_;
    std::vector<bool> multiplied_;  ///< which of the extras are operands of products
    std::optional<kernels::Solver> solver_;
    double bound_ = 1;
    std::unique_ptr<kernels::Executable> executable_;
    std::unique_ptr<kernels::Executable> forward_solve_;  ///< only for a backward one
    Harness harness_{};
};

}  // namespace flowgpu::compiler
