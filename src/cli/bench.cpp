#include <algorithm>
#include <functional>
#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

#include "kernels/message.hpp"
#include "src/cli/agreement.hpp"
#include "src/cli/commands.hpp"
#include "src/flows/model.hpp"

namespace flowgpu::cli {
namespace {

/// One call of an operation. Its argument counts the calls.
using Operation = std::function<void(std::uint64_t call)>;

/// Calls take turns over several sets of inputs, so that no cache or branch predictor learns one.
Operation make_operation(const Flow& flow, const std::string& op, std::int64_t rows) {
    std::vector<Inputs> sets;
    for (std::int64_t i = 0; i < std::clamp<std::int64_t>(65536 / rows, 2, 16); ++i)
        sets.emplace_back(flow, rows, i);
    const Tensor per_row = Tensor::empty({rows}, flow.dtype(), flow.device());
    const Tensor per_feature = Tensor::empty({rows, flow.features()}, flow.dtype(), flow.device());
    if (op == "sample") {
        return [=](std::uint64_t call) {
            flow.sample_into(per_feature, {}, sets[call % sets.size()].context, call);
        };
    }
    if (op == "train_step") {  // as the peers' timer does it: Adam with a rate too small to matter
        const Flow copy = flow.to(flow.model().options());
        const Tensor gradient = zeros_like(copy.parameters());
        const Tensor weights = full_like(per_row, -1 / static_cast<double>(rows));
        return [=, adam = Adam({copy.parameters()}, {.learning_rate = 1e-6})](
                   std::uint64_t call) mutable {
            const Inputs& inputs = sets[call % sets.size()];
            gradient.fill(0);
            adam.step({gradient}, sum(weights * copy.add_gradient(gradient, weights, inputs.x,
                                                                  inputs.context)));
        };
    }
    return [=, score = op == "score"](std::uint64_t call) {
        const Inputs& inputs = sets[call % sets.size()];
        score ? flow.score_into(per_row, per_feature, inputs.x, inputs.context)
              : flow.log_prob_into(per_row, inputs.x, inputs.context);
    };
}

double median_seconds(const Operation& operation, const Device& device, double budget) {
    constexpr std::size_t warm_up = 2;
    std::vector<double> times;
    for (double spent = 0;
         times.size() < warm_up + 3 || (spent < budget && times.size() < 100000);) {
        times.push_back(kernels::backend_of(device).time([&] { operation(times.size()); }, device));
        if (times.size() > warm_up) spent += times.back();
    }
    times.erase(times.begin(), times.begin() + warm_up);
    std::ranges::sort(times);
    return times[times.size() / 2];
}

void report(const Arguments& arguments, const Flow& flow, const std::string& workload,
            const std::string& op, std::int64_t rows, double seconds) {
    const double rate = static_cast<double>(rows) / seconds;
    if (arguments.json) {
        const nlohmann::json line{
            {"workload", workload},
            {"op", op},
            {"rows", rows},
            {"peer", "flowgpu"},
            {"seconds", seconds},
            {"rows_per_s", std::round(rate)},
            {"device", flow.device().name()},
            {"dtype", arguments.dtype.empty() ? name_of(flow.dtype()) : arguments.dtype},
            {"hardware", flow.device().description()}};
        std::cout << line.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)
                  << std::endl;
        return;
    }
    std::cout << std::left << std::setw(18) << workload << std::setw(12) << op << std::right
              << std::setw(9) << rows << " rows" << std::fixed << std::setprecision(1)
              << std::setw(13) << seconds * 1e6 << " us" << std::setprecision(0) << std::setw(13)
              << rate << " rows/s" << std::endl;
}

}  // namespace

int bench(const Arguments& arguments) {
    for (const std::string& model : arguments.models) {
        const Flow flow = load_flow(arguments, model);
        if (!arguments.json && &model == &arguments.models.front()) {
            std::cout << flow.device().name() << " (" << flow.device().description() << "), "
                      << name_of(flow.dtype()) << '\n';
        }
        for (const Agreement& agreement : compare_with_float64(flow, {flow, 64}, arguments.tf32)) {
            if (agreement.holds()) continue;
            std::cerr << "flowgpu: " << model << ": " << agreement.quantity << " is off by "
                      << agreement.error << " from float64, so it is not timed\n";
            return check_failed;
        }
        for (const std::string& op : arguments.ops) {
            for (const std::int64_t rows : arguments.rows) {
                report(arguments, flow, std::filesystem::path(model).stem(), op, rows,
                       median_seconds(make_operation(flow, op, rows), flow.device(),
                                      arguments.seconds));
            }
        }
    }
    return success;
}

}  // namespace flowgpu::cli
