#include "src/compiler/self_check.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "flowgpu/ops.hpp"
#include "kernels/message.hpp"
#include "src/compiler/cpu_twin.hpp"

namespace flowgpu::compiler {
namespace {

// The rows are a tile of ordinary ones, then the hard ones, then one with NaN. The first launch
// takes the ordinary rows, so that the tails do not swamp its gradient of the parameters. The
// second takes the last tile's worth of rows. Each lane thus gets a row that another lane gets
// too, and as the shift is odd, the two lanes differ in tiles and fragments of any size.
constexpr int warp_rows = 32;
constexpr int hard_rows = 12;
constexpr int shift = hard_rows + 1;

/// A number of a hard row, given an ordinary one. A solver's tails are short, since it may take
/// thousands of steps over long ones.
double hard_number(int row, std::int64_t column, double ordinary, double bound, bool solves) {
    const double sign = column % 2 == 0 ? 1 : -1;
    const double far = solves ? 20 : 1e4;
    const std::array<double, hard_rows> numbers{0,
                                                sign * 1e-30,
                                                ordinary * 1e-6,
                                                sign * bound,
                                                -sign * bound,
                                                sign * bound * 0.999,
                                                -sign * bound * 1.5,
                                                ordinary * 4,
                                                sign * std::sqrt(far),
                                                column == 0 ? far : ordinary,
                                                column == 0 ? ordinary : -far,
                                                -sign * far};
    return numbers[row];
}

/// Normal numbers, and in every other row uniform ones in (0, 1), which most domains include.
Table random_rows(std::int64_t rows, const Signature::Port& port, std::uint64_t seed) {
    const auto draw = [&](auto generate) {
        return generate({rows, port.width}, seed * kernels::Launch::max_arrays + port.array,
                        DType::float32, Device::cpu(1))
            .to_vector();
    };
    Table table{port.width, draw(randn)};
    const std::vector<double> uniform = draw(rand);
    for (std::int64_t i = 0; i < std::ssize(uniform); ++i) {
        if (i / port.width % 2 == 1) table.values[i] = uniform[i];
    }
    return table;
}

Arrays ordinary_rows(const Subject& subject, const Harness& harness, std::int64_t rows) {
    Arrays inputs;
    for (const Signature::Port& port : harness.signature.inputs)
        inputs[port.array] = random_rows(rows, port, harness.seed);
    if (!subject.write_examples || inputs.empty()) return inputs;

    const CpuTwin source({{.dtype = subject.usage.dtype},
                          Gradients::none,
                          subject.write_examples,
                          {},
                          subject.parameters,
                          subject.extras},
                         harness.seed);
    const Tables examples = source.run({}, rows);
    for (std::size_t i = 0; i < examples.size(); ++i) {
        const auto input = inputs.find(source.harness().signature.outputs[i].array);
        for (std::int64_t k = 0; input != inputs.end() && k < rows * examples[i].width; ++k) {
            if (is_moderate(examples, k / examples[i].width))
                input->second.values[k] = examples[i].values[k];
        }
    }
    return inputs;
}

/// A row that has no finite result tests nothing in its lane, and what an overflow turns into
/// differs between correct devices. So another row takes its place.
void replace_failures(Arrays& inputs, const Tables& results, std::int64_t rows) {
    std::vector<std::int64_t> good;
    for (std::int64_t row = 0; row < rows; ++row) {
        if (is_moderate(results, row)) good.push_back(row);
    }
    for (std::int64_t row = 0; row < rows && !good.empty(); ++row) {
        if (is_moderate(results, row)) continue;
        for (auto& [array, table] : inputs) {
            std::copy_n(table.values.begin() + good[row % good.size()] * table.width, table.width,
                        table.values.begin() + row * table.width);
        }
    }
}

/// `tile` ordinary rows, the hard rows and the row with NaN.
Arrays make_rows(const Subject& subject, const CpuTwin& twin, std::int64_t tile) {
    const Signature& signature = twin.harness().signature;
    Arrays inputs = ordinary_rows(subject, twin.harness(), tile + shift);
    for (const Signature::Port& port : signature.inputs) {
        if (port.cotangent) continue;
        const auto numbers = inputs[port.array].values.begin() + tile * port.width;
        // A context, or a bijection's parameters, are hard only in the first row and the last.
        for (int row = 0; row < hard_rows;
             row += port.array == kernels::port::in ? 1 : hard_rows - 1) {
            for (std::int64_t column = 0; column < port.width; ++column) {
                double& number = numbers[row * port.width + column];
                number = hard_number(row, column, number, twin.bound(), subject.usage.solves);
            }
        }
        numbers[hard_rows * port.width] = std::numeric_limits<double>::quiet_NaN();
    }
    replace_failures(inputs, twin.run(inputs, tile + hard_rows), tile + hard_rows);
    return inputs;
}

/// The rows of the `first` launch, and those that the `second` adds up to the one with NaN.
Tables join_launches(Tables first, const Tables& second) {
    for (std::size_t i = 0; i < first.size(); ++i) {
        if (first[i].summed) continue;
        const auto end = second[i].values.end() - second[i].width;
        first[i].values.insert(first[i].values.end(), end - hard_rows * second[i].width, end);
    }
    return first;
}

/// The results of the `first` launch, with the rows that both have as the `second` gave them.
Tables in_other_lanes(Tables first, const Tables& second) {
    for (std::size_t i = 0; i < first.size(); ++i) {
        if (first[i].summed) continue;
        const std::int64_t skipped = shift * first[i].width;
        std::copy(second[i].values.begin(), second[i].values.end() - skipped,
                  first[i].values.begin() + skipped);
    }
    return first;
}

std::string table_name(const Signature& signature, std::size_t table) {
    return table < signature.outputs.size()
               ? message("output array ", signature.outputs[table].array)
               : "the gradient of the parameters";
}

std::optional<std::string> find_unequal_lanes(const Signature& signature, const Tables& a,
                                              const Tables& b) {
    for (std::size_t table = 0; table < signature.outputs.size(); ++table) {
        const auto [here, there] = std::ranges::mismatch(
            a[table].values, b[table].values,
            [](double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); });
        if (here == a[table].values.end()) continue;
        const std::int64_t row = (here - a[table].values.begin()) / a[table].width;
        return message(table_name(signature, table), " changes by ", std::abs(*here - *there),
                       " when row ", row, " moves to position ", row - shift,
                       " of a tile that holds a NaN");
    }
    return std::nullopt;
}

/// The CPU's results for the rows of both launches: as they are, and in the trials of `judge`.
class Reference {
public:
    Reference(const Subject& subject, CpuTwin& twin, const Arrays& inputs, std::int64_t tile)
        : subject_(&subject), twin_(&twin), inputs_(&inputs), tile_(tile) {}

    [[nodiscard]] Tables expected() const { return run(*twin_, *inputs_); }

    /// One trial is in float64, which shows the errors that no nudge moves, as of a saturated tanh.
    /// It takes a compilation, so it waits until a few others have not been enough.
    [[nodiscard]] Tables trial(int index) const {
        constexpr int in_float64 = 8;
        if (index == in_float64) {
            Subject wider = *subject_;
            wider.usage.dtype = DType::float64;
            wider.usage.mixed = false;
            return run(CpuTwin(wider, twin_->harness().seed), *inputs_);
        }
        Nudges nudges(index, Precision::of(subject_->usage));
        twin_->nudge(nudges);
        Arrays nudged;
        for (const auto& [array, table] : *inputs_) nudged[array] = nudges.rows(table);
        return run(*twin_, nudged);
    }

private:
    [[nodiscard]] Tables run(const CpuTwin& twin, const Arrays& inputs) const {
        const Arrays all = twin.with_trajectories(inputs, tile_ + shift);
        return join_launches(twin.harness().run(all, 0, tile_),
                             twin.harness().run(all, tile_, shift));
    }

    const Subject* subject_;
    CpuTwin* twin_;
    const Arrays* inputs_;
    std::int64_t tile_;
};

/// Rounding can change which steps a solver takes, and with them its own error.
double floor_of(const Subject& subject, const CpuTwin& twin) {
    const double floor = Precision::of(subject.usage).floor;
    const std::optional<kernels::Solver>& solver = twin.solver();
    if (!solver || solver->control.fixed_steps > 0) return floor;
    const kernels::StepControl& control = solver->control;
    const double tolerance =
        control.atol + control.rtol + (solver->backward ? control.cotangent_rtol : 0);
    return std::clamp(10 * tolerance, floor, 0.05);
}

struct Difference {
    std::string description;
    bool certain;  ///< no rounding can explain it
};

std::optional<Difference> compare(const kernels::Executable& executable,
                                  const kernels::Tiling& tiling, const Subject& subject,
                                  const Device& device, std::uint64_t seed) {
    CpuTwin twin(subject, seed);
    const std::int64_t tile = std::int64_t{warp_rows} * tiling.fold;
    const Arrays inputs = make_rows(subject, twin, tile);

    Harness harness = twin.harness();
    harness.executable = &executable;
    harness.device = device;
    const Arrays all = twin.with_trajectories(inputs, tile + shift);
    const Tables first = harness.run(all, 0, tile);
    const Tables second = harness.run(all, shift, tile);
    const Tables moved = in_other_lanes(first, second);

    // cuBLAS does not promise the same order of sums for every row.
    const bool through_cublas = device.kind() == Device::Kind::cuda && !tiling.generated &&
                                tiling.layout == kernels::Tiling::Layout::plain;
    if (!through_cublas) {
        if (auto difference = find_unequal_lanes(harness.signature, first, moved))
            return Difference{*difference, true};
    }
    // How far a weight that is not finite spreads depends on which zeros a tiling multiplies it by.
    if (!twin.has_finite_weights()) return std::nullopt;

    const Reference reference(subject, twin, inputs, tile);
    Tables expected = reference.expected();
    // The same goes for a row that is not finite, in the sums over the rows.
    for (std::int64_t row = 0; row < tile; ++row) {
        if (!is_moderate(expected, row)) expected.resize(harness.signature.outputs.size());
    }
    for (const Tables* launch : {&first, &moved}) {
        const std::vector<Verdict> verdicts =
            judge(join_launches(*launch, second), expected, floor_of(subject, twin),
                  [&](int trial) { return reference.trial(trial); });
        const auto failed = std::ranges::find_if_not(verdicts, &Verdict::holds);
        if (failed != verdicts.end()) {
            const auto table = static_cast<std::size_t>(failed - verdicts.begin());
            return Difference{
                message(table_name(harness.signature, table), " is off by ", failed->error,
                        expected[table].summed ? "" : message(" in test row ", failed->row),
                        ", where rounding explains ", failed->limit),
                false};
        }
        if (!through_cublas) break;  // both launches gave the same bits
    }
    return std::nullopt;
}

}  // namespace

WrongResults::WrongResults(const Device& device, const std::string& difference)
    : DeviceError(message(
          device.name(), " (", device.description(),
          ") does not agree with the CPU, so its results cannot be trusted: ", difference)) {}

std::optional<std::string> find_difference(const kernels::Executable& executable,
                                           const kernels::Tiling& tiling, const Subject& subject,
                                           const Device& device) {
    // In a flow with hardly a reliable digit, one unlucky row can exceed what the trials allow.
    // Unlike a fault, that does not happen again with other rows.
    constexpr std::uint64_t rounds = 3;
    for (std::uint64_t seed = 0;; ++seed) {
        const std::optional<Difference> difference =
            compare(executable, tiling, subject, device, seed);
        if (!difference) return std::nullopt;
        if (difference->certain || seed + 1 == rounds) return difference->description;
    }
}

}  // namespace flowgpu::compiler
