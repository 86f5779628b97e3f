#pragma once

// ODEs with a field of your own. They use the stepper and the controller of the `continuous` layer,
// but the field is evaluated by the host, for all rows at once, at each stage.

#include <functional>
#include <limits>

#include "flowgpu/ops.hpp"
#include "flowgpu/structures.hpp"

#pragma GCC visibility push(default)
namespace flowgpu {

/// dx/dt for x of shape (..., features). Each row is at its own time, so t has the shape (..., 1).
/// Rows must not affect each other. Gradients reach every tensor on the tape that the field uses.
/// The backward pass calls the field again, so what it refers to must live until then.
using Field = std::function<Tensor(const Tensor& t, const Tensor& x)>;

struct SolverOptions {
    double atol = 1e-6;
    double rtol = 1e-5;
    /// A row fails once it has tried this many steps, or would need a step below `min_step`.
    int max_steps = 10000;
    double min_step = 0;
    double max_step = std::numeric_limits<double>::infinity();
    /// If not 0, this many equal steps, with no error control.
    int fixed_steps = 0;
    /// The tolerance of the backward solve. With 0 it is 0.05 sqrt(rtol).
    double gradient_rtol = 0;
};

/// How the trace of the field's Jacobian is found.
struct TraceOptions {
    /// Otherwise Hutchinson's estimate, with probes that are fixed during a solve.
    bool exact = true;
    int probes = 1;
    bool gaussian = false;  ///< otherwise Rademacher
};

enum class SolveStatus : std::uint8_t { solved, not_finite, step_too_small, out_of_steps };

/// The status, in words.
const char* describe(SolveStatus status);

/// Each member has a number for each row. A row that failed holds NaN in the results.
struct SolveReport {
    Tensor status;  ///< SolveStatus
    Tensor steps;   ///< accepted
    Tensor rejections;

    /// From rows of (status, steps, rejections).
    static SolveReport of(const Tensor& rows);
};

/// x(t1), where x(t0) = x, by Dormand-Prince 5(4) with a step size for each row. The times are
/// numbers, or tensors of one number to differentiate by, and t1 may lie before t0.
Tensor odeint(const Field& field, const Tensor& x, const Value& t0, const Value& t1,
              const SolverOptions& options = {}, SolveReport* report = nullptr);

/// FFJORD (Grathwohl et al. 2018, arXiv:1810.01367): y = x(t1), and ladj is the integral of the
/// trace of df/dx. `seed` gives the probes.
class FreeFormJacobianTransform : public VectorTransform {
public:
    explicit FreeFormJacobianTransform(Field field, Value t0 = 0.0, Value t1 = 1.0,
                                       const SolverOptions& solver = {},
                                       const TraceOptions& trace = {}, std::uint64_t seed = 0)
        : field_(std::move(field)),
          t0_(std::move(t0)),
          t1_(std::move(t1)),
          solver_(solver),
          trace_(trace),
          seed_(seed) {}

    [[nodiscard]] Mapped call_and_ladj(const Tensor& x) const override;
    [[nodiscard]] Mapped inv_and_ladj(const Tensor& y) const override;

private:
    Field field_;
    Value t0_, t1_;
    SolverOptions solver_;
    TraceOptions trace_;
    std::uint64_t seed_;
};

}  // namespace flowgpu
#pragma GCC visibility pop
