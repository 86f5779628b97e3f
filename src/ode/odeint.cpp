#include <optional>
#include <utility>

#include "src/autodiff/recording.hpp"
#include "src/core/rows.hpp"
#include "src/ode/layout.hpp"

namespace flowgpu {
namespace {

using kernels::SolverPhase;
using enum kernels::port::Port;

struct Problem {
    Field field;
    SolverOptions options;
    std::optional<TraceOptions> trace;
    std::uint64_t seed = 0;
};

/// One solve of all rows. Its slots are the rows of a tensor, which the field reads and writes
/// through transposed views.
class HostSolve {
public:
    /// `times` holds t0 and t1.
    HostSolve(const Problem& problem, const Tensor& like, const Tensor& times, bool with_trace,
              bool backward)
        : problem_(&problem), batch_(like.shape().first(like.rank() - 1)), with_trace_(with_trace) {
        kernels::Solver& solver = job_.solver;
        solver = ode::make_solver(problem.options, problem.trace.value_or(TraceOptions{}),
                                  static_cast<int>(like.shape()[-1]), 0, with_trace, backward);
        std::int32_t slots = 0;
        const auto place = [&](std::int32_t& first, int count) {
            first = std::exchange(slots, slots + count);
        };
        ode::for_each_run(solver, place);
        place(solver.velocity, solver.features);
        if (with_trace) place(solver.trace, 1);
        if (backward) place(solver.g_point, solver.features);

        job_.size = job_.launch.rows = batch_.size();
        if (job_.size * slots > std::numeric_limits<std::int32_t>::max())
            throw ShapeError(message(job_.size, " rows are too many for one solve; split them"));
        scratch_ = Tensor::zeros({slots, job_.size}, like.dtype(), like.device());
        job_.scratch = scratch_.mutable_bytes();
        job_.launch.seed = problem.seed;
        view(solver.times, 2).copy_from(broadcast_to(times, batch_.append(2)));
    }

    void read(kernels::port::Port port, const Tensor& tensor, int row_rank = 1) {
        job_.launch.arrays[port] = detail::input_rows(held_.emplace_back(tensor), row_rank);
    }

    Tensor write(kernels::port::Port port, std::int64_t width) {
        Tensor rows = Tensor::zeros(batch_.append(width), scratch_.dtype(), scratch_.device());
        job_.launch.arrays[port] = detail::output_rows("an output", rows);
        return rows;
    }

    /// A backward solve returns the gradients by the times and then by each of `captured`.
    std::vector<Tensor> run(const std::vector<Tensor>& captured = {}, bool quadrature = false) {
        const kernels::Solver& solver = job_.solver;
        std::vector<Tensor> sums{Tensor::zeros({2}, scratch_.dtype(), scratch_.device())};
        for (const Tensor& tensor : captured) sums.push_back(zeros_like(tensor));
        phase(SolverPhase::Kind::start);
        for (int first = 0;
             job_.size > 0 &&
             max(view(solver.registers + kernels::RowRegisters::active, 1)).item() != 0;
             first = 1) {
            for (int stage = first; stage < kernels::Combination::slopes; ++stage)
                evaluate_stage(stage);
            phase(SolverPhase::Kind::judge);
            if (solver.backward) sums[0] = sums[0] + sum_to(view(solver.g_times, 2), {2});
            for (int node = 0; quadrature && node < kernels::Tableau::nodes; ++node) {
                phase(SolverPhase::Kind::node, node);
                const detail::Captures captures;
                const std::vector<Tensor> parts = captures.grad(
                    evaluate(view(solver.point, solver.features).clone().with_grad(), true),
                    captured, {seeds()});
                for (std::size_t i = 0; i < parts.size(); ++i) sums[i + 1] = sums[i + 1] + parts[i];
            }
            phase(SolverPhase::Kind::advance);
        }
        return sums;
    }

private:
    /// Slots as rows of `count` numbers.
    [[nodiscard]] Tensor view(int first, int count) const {
        return detail::TensorAccess::restride(scratch_, batch_.append(count),
                                              detail::row_major_strides(batch_).append(job_.size),
                                              first * job_.size);
    }

    void phase(SolverPhase::Kind kind, int index = 0) {
        job_.kind = kind;
        job_.index = index;
        detail::perform(job_, scratch_);
    }

    void evaluate_stage(int stage) {
        const kernels::Solver& solver = job_.solver;
        phase(SolverPhase::Kind::stage, stage);
        const Tensor x = view(solver.point, solver.features).clone().with_grad();
        const std::vector<Tensor> results = evaluate(x, solver.backward);
        view(solver.velocity, solver.features).copy_from(results[0]);
        if (with_trace_) view(solver.trace, 1).copy_from(results[1]);
        if (solver.backward)
            view(solver.g_point, solver.features).copy_from(grad(results, {x}, {seeds()})[0]);
        phase(SolverPhase::Kind::keep_slopes, stage);
    }

    /// The cotangents of what `evaluate` returns.
    [[nodiscard]] std::vector<Tensor> seeds() const {
        std::vector<Tensor> cotangents{view(job_.solver.seed + 1, job_.solver.features).clone()};
        if (with_trace_) cotangents.push_back(view(job_.solver.seed, 1).clone());
        return cotangents;
    }

    /// The velocity, and the trace if there is one.
    [[nodiscard]] std::vector<Tensor> evaluate(const Tensor& x, bool on_tape) const {
        const kernels::Solver& solver = job_.solver;
        const GradMode mode(on_tape || with_trace_);
        const Tensor given = problem_->field(view(solver.time, 1).clone(), x);
        detail::require_like("the field's result", given, x.dtype(), x.device());
        if (given.shape() != x.shape())
            throw ShapeError(
                message("the field gave the shape ", given.shape(), " for x of shape ", x.shape()));
        if (!with_trace_) return {given};

        const int probes = solver.probe_size / solver.features;
        const Tensor identity = probes > 0 ? Tensor() : eye(solver.features, x.dtype(), x.device());
        Tensor trace;
        for (int i = 0; i < (probes > 0 ? probes : solver.features); ++i) {
            const Tensor probe =
                probes > 0 ? view(solver.probes + i * solver.features, solver.features).clone()
                           : broadcast_to(reshape(slice(identity, 0, i, i + 1), {-1}), x.shape());
            const Tensor term = sum(grad(given, x, {{probe}, on_tape}) * probe, -1, true);
            trace = i == 0 ? term : trace + term;
        }
        return {given, probes > 1 ? trace / probes : trace};
    }

    const Problem* problem_;
    Shape batch_;
    bool with_trace_;
    SolverPhase job_{};
    Tensor scratch_;
    std::vector<Tensor> held_;
};

/// The inputs are x, the times, and what the field captured.
std::vector<Tensor> pull_back(const Problem& problem, const Pullback& pull) {
    const Tensor& x = pull.inputs[0];
    HostSolve forward(problem, x, pull.inputs[1], false, false);
    forward.read(in, x);
    const Tensor path = forward.write(
        trajectory, kernels::Solver::trajectory_size(static_cast<int>(x.shape()[-1])));
    forward.run();

    HostSolve backward(problem, x, pull.inputs[1], pull.cotangents[1].defined(), true);
    backward.read(trajectory, path);
    backward.read(g_out, pull.cotangents[0]);
    backward.read(g_ladj, pull.cotangents[1], 0);
    const Tensor g_x = backward.write(g_in, x.shape()[-1]);
    std::vector<Tensor> gradients = backward.run(
        {pull.inputs.begin() + 2, pull.inputs.end()},
        std::find(pull.needed.begin() + 2, pull.needed.end(), true) != pull.needed.end());
    gradients.insert(gradients.begin(), g_x);
    return gradients;
}

Mapped solve(const Problem& problem, const Tensor& x, const Value& t0, const Value& t1,
             SolveReport* wanted_report) {
    detail::require_like("x", x, x.dtype(), x.device());
    if (x.rank() == 0 || x.shape()[-1] == 0)
        throw ShapeError(message("x must have the shape (..., features), not ", x.shape()));
    const auto time = [&](const Value& t) {
        return t.is_number ? Tensor::full({1}, t.number, x.dtype(), x.device())
                           : reshape(t.tensor, {1});
    };
    std::vector<Tensor> inputs{x, concatenate({time(t0), time(t1)})};
    if (GradMode::enabled()) {
        const detail::Captures captures;
        const Tensor start = broadcast_to(slice(inputs[1].detach(), 0, 0, 1),
                                          x.shape().first(x.rank() - 1).append(1));
        for (const Tensor& tensor : captures.of({problem.field(start, x.detach())}))
            inputs.push_back(tensor);
    }

    std::vector<Tensor> results(2);
    {
        const NoGrad no_grad;
        HostSolve forward(problem, x, inputs[1], problem.trace.has_value(), false);
        forward.read(in, x);
        results[0] = forward.write(out, x.shape()[-1]);
        if (problem.trace) results[1] = squeeze(forward.write(ladj, 1), -1);
        if (wanted_report != nullptr)
            *wanted_report = SolveReport::of(forward.write(report, kernels::Solver::report_size));
        forward.run();
    }
    results = record(
        std::move(results), std::move(inputs),
        [problem](const Pullback& pull) { return pull_back(problem, pull); }, "an ODE solve");
    return {results[0], results[1]};
}

}  // namespace

Tensor odeint(const Field& field, const Tensor& x, const Value& t0, const Value& t1,
              const SolverOptions& options, SolveReport* report) {
    return solve({field, options, std::nullopt}, x, t0, t1, report).value;
}

Mapped FreeFormJacobianTransform::call_and_ladj(const Tensor& x) const {
    return solve({field_, solver_, trace_, seed_}, x, t0_, t1_, nullptr);
}
Mapped FreeFormJacobianTransform::inv_and_ladj(const Tensor& y) const {
    return solve({field_, solver_, trace_, seed_}, y, t1_, t0_, nullptr);
}

}  // namespace flowgpu
