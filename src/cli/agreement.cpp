#include "src/cli/agreement.hpp"

#include <algorithm>
#include <array>
#include <future>

#include "src/flows/model.hpp"

namespace flowgpu::cli {
namespace {

using compiler::Nudges;
using compiler::Precision;
using compiler::Table;

constexpr std::uint64_t draws_seed = 1;

template <class Function>
Points map_points(const Points& points, Function function) {
    return {function(points.x), function(points.z),
            points.context.defined() ? function(points.context) : Tensor()};
}

struct Quantity {
    const char* name;
    Table (*compute)(const Flow& flow, const Points& at);
    bool is_gradient = false;
};

constexpr auto quantities = std::to_array<Quantity>(
    {{"log_prob", [](const Flow& flow,
                     const Points& at) { return Table::of_rows(flow.log_prob(at.x, at.context)); }},
     {"z", [](const Flow& flow,
              const Points& at) { return Table::of_rows(flow.forward(at.x, at.context).value); }},
     {"ladj", [](const Flow& flow,
                 const Points& at) { return Table::of_rows(flow.forward(at.x, at.context).ladj); }},
     {"inverse",
      [](const Flow& flow, const Points& at) {
          return Table::of_rows(flow.inverse(at.z, at.context).value);
      }},
     {"sample",
      [](const Flow& flow, const Points& at) {
          const Tensor draws = zeros_like(at.x);
          flow.sample_into(draws, {}, at.context, draws_seed);
          return Table::of_rows(draws);
      }},
     {"score",
      [](const Flow& flow, const Points& at) {
          return Table::of_rows(flow.score(at.x, at.context).gradient);
      },
      true},
     {"gradient",
      [](const Flow& flow, const Points& at) {
          return Table::of_sums(grad(flow.log_prob(at.x, at.context), flow.parameters()));
      },
      true}});

/// Hundreds of short calls would spend their time waking threads.
Device host() { return Device::cpu(1); }

Tensor widened(const Tensor& tensor) { return tensor.detach().to(host()).to(DType::float64); }

Tensor like(const Tensor& tensor, const std::vector<double>& values) {
    return Tensor::from(values, tensor.shape(), tensor.dtype(), tensor.device());
}

/// Rounding can change which steps an ODE solver takes, and so its error. It holds gradients to a
/// wider tolerance than values.
double floor_of(const Flow& flow, const Precision& precision, const Quantity& quantity) {
    if (flow.model().segments().empty()) return precision.floor;
    const bool twice = flow.dtype() == DType::float64 && !flow.model().options().mixed_precision;
    return std::max(precision.floor, (twice ? 1e-4 : 2e-4) * (quantity.is_gradient ? 10 : 1));
}

}  // namespace

Inputs::Inputs(const Flow& flow, std::int64_t rows, std::uint64_t seed)
    : x(Tensor::empty({rows, flow.features()}, flow.dtype(), flow.device())) {
    if (flow.context() > 0)
        context = randn({rows, flow.context()}, seed, flow.dtype(), flow.device());
    flow.sample_into(x, {}, context, seed);
}

void prepare_side_by_side(const Flow& flow, const std::vector<Method>& methods) {
    if (flow.device().kind() == Device::Kind::cpu) return;
    std::vector<std::future<std::size_t>> compilers;
    for (const Method method : methods)
        compilers.push_back(
            std::async(std::launch::async, [&flow, method] { return flow.prepare({method}); }));
    for (std::future<std::size_t>& compiler : compilers) compiler.get();
}

Measurement::Measurement(const Flow& flow, std::int64_t rows) {
    prepare_side_by_side(
        flow, {Method::log_prob, Method::score, Method::forward, Method::inverse, Method::sample});
    const Inputs inputs(flow, rows, draws_seed);
    points = {inputs.x, flow.forward(inputs.x, inputs.context).value.detach(), inputs.context};
    for (const Quantity& quantity : quantities)
        results[quantity.name] = quantity.compute(flow, points);
}

std::vector<Agreement> compare_with_float64(const Flow& flow, const Measurement& measurement,
                                            bool tf32) {
    const Precision precision =
        Precision::of({.dtype = flow.dtype(),
                       .mixed = flow.model().options().mixed_precision,
                       .tf32 = tf32 && flow.device().kind() == Device::Kind::cuda});
    const Points exact_points = map_points(measurement.points, widened);
    // The trials are in float64 too: in the flow's own precision, the CPU would excuse its own
    // bugs.
    const Flow exact = flow.to({host(), DType::float64});
    const Flow moved = flow.to({host(), DType::float64});

    std::vector<Agreement> agreements;
    for (const Quantity& quantity : quantities) {
        const auto trial = [&](int index) -> compiler::Tables {
            Nudges nudges(index, precision);
            std::vector<double> weights = exact.parameters().to_vector();
            for (double& weight : weights) weight = nudges.weight(weight);
            moved.parameters().copy_from(like(exact.parameters(), weights));
            return {quantity.compute(moved, map_points(exact_points, [&](const Tensor& tensor) {
                                         return like(tensor,
                                                     nudges.rows(Table::of_rows(tensor)).values);
                                     }))};
        };
        const compiler::Verdict verdict =
            compiler::judge({measurement.results.at(quantity.name)},
                            {quantity.compute(exact, exact_points)},
                            floor_of(flow, precision, quantity), trial)
                .front();
        agreements.push_back({quantity.name, verdict.error, verdict.limit});
    }
    return agreements;
}

}  // namespace flowgpu::cli
