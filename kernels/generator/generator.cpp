#include "kernels/generator/generator.hpp"

#include <algorithm>
#include <optional>

#include "kernels/generator/lowering.hpp"
#include "kernels/generator/placement.hpp"
#include "kernels/message.hpp"

namespace flowgpu::kernels::generator {
namespace {

/// What addresses, indices and the compiler's scheduling take, besides what a listing counts.
constexpr int spare_registers = 36;
constexpr int most_registers = 255;
/// With fewer warps, a multiprocessor's four schedulers have nothing to switch to.
constexpr int enough_warps = 8;
/// More instructions would take minutes to compile, which only those who insist will wait for.
constexpr int most_cost = 80000;

Tiling tiling_of(int fold) {
    return {.name = "specialised kernel",
            .max_slots = std::numeric_limits<std::int32_t>::max(),
            .layout = Tiling::Layout::plain,
            .panel_width = strip_width,
            .panel_granule = 1,
            .panel_minimum = strip_width,
            .workers = 1,
            .group_slots = 32,
            .group_features = 2,  // one for each half of a warp of 16 rows
            .transpose_granule = 1,
            .fold = fold,
            .recompute = true,
            .generated = true};
}

/// Only the first group of a layer's features clears adjoints on its way back. With those clears in
/// front of it, all groups are alike and can share a loop.
void move_clears_ahead(std::vector<Op>& ops) {
    const auto is_clear = [](const Op& op) { return op.code == Code::clear; };
    for (auto op = ops.begin(); op != ops.end(); ++op) {
        if (op->code != Code::bijection_backward) continue;
        const auto product =
            std::find_if_not(std::reverse_iterator(op), ops.rend(), is_clear).base() - 1;
        if (product->code != Code::product) continue;
        op = std::find_if_not(op + 1, ops.end(), is_clear) - 1;
        std::stable_partition(product, op + 1, is_clear);
    }
}

/// A ring pays for weights that outgrow the first cache. It holds them as often as they are used,
/// and needs all warps to take the same path.
bool wants_ring(const Program& program) {
    std::int64_t used = 0;
    for (const Panel& panel : program.panels)
        used += packed_size(program.tiling, panel.count, panel.depth);
    const std::int64_t distinct =
        std::ssize(program.packings[0].weights) + std::ssize(program.packings[1].weights);
    return distinct > 12000 && used <= 3 * distinct &&
           std::ranges::none_of(program.ops, [](const Op& op) { return op.code == Code::repeat; });
}

/// A program under one design, and how many warps of it a multiprocessor holds.
struct Candidate {
    Design design;
    Lowered lowered;
    Placed placed;
    int warp_bytes;
    int ring_bytes;
    int warps;

    Candidate(const Program& program, const Buffers& buffers, const Design& chosen,
              const Target& target)
        : design(chosen),
          lowered(lower(program, buffers, design)),
          placed(place(lowered.listing, buffers, design, most_registers - spare_registers)),
          warp_bytes(placed.slots * (design.rows * (design.wide ? 8 : 4) + 16) +
                     placed.stash * 128),
          ring_bytes(design.ring ? ring_stages * stage_words * static_cast<int>(sizeof(Word)) : 0) {
        // Each scheduler has 512 registers for each lane, and each further block costs 1 kB.
        const int by_registers =
            4 * (512 / round_up(std::min(placed.registers + spare_registers, most_registers), 8));
        const int by_memory = (target.shared_bytes - ring_bytes) / std::max(warp_bytes, 1);
        const int in_blocks = (target.shared_bytes + 1024) / (4 * warp_bytes + 1024) * 4;
        warps = std::min({by_registers, design.ring || by_memory < 8 ? by_memory : in_blocks,
                          design.ring ? 16 : 32});
    }
};

std::string struct_of(const Program& program, Candidate& candidate, const std::string& name,
                      bool alone, bool patient) {
    const Design& design = candidate.design;
    Placed& placed = candidate.placed;
    const int first = candidate.lowered.listing.prologue;
    const Printed prologue = print_with_loops(std::span(placed.lines).first(first), placed.tables);
    const Printed body = print_with_loops(std::span(placed.lines).subspan(first), placed.tables);
    if (body.cost > most_cost && !patient)
        throw NotSpecialised("its kernel would take minutes to compile");

    const auto declared = [](const char* type, const std::set<std::string>& names) {
        Expression all;
        for (const std::string& each : names) all.append(code(all.text.empty() ? "" : ", ", each));
        return names.empty() ? all : code("        [[maybe_unused]] ", type, " ", all, ";\n");
    };
    const Expression locals =
        code(declared("Floats", {"s0", "s1", "s2", "s3", "s4", "s5", "s6", "s7"}),
             design.wide ? declared("Columns<double, Warp::own>", {"d0", "d1", "d2", "d3"})
                         : Expression{});
    const Expression variables =
        code(declared("Floats", placed.names[0]), declared("Inputs", placed.names[1]),
             declared("unsigned", placed.names[2]));
    // Constant memory is 64 kB, and in someone else's kernel it is theirs.
    const bool small = 4 * placed.tables.all().size() + 8 * program.constants.size() < 32768;
    const char* const memory =
        small && !alone ? "static constexpr __constant__ " : "static constexpr __device__ ";
    return code(memory, "std::int32_t ", name, "_tables[] = {", literals(placed.tables.all()),
                "};\n", memory, "double ", name, "_constants[] = {", literals(program.constants),
                "};\n\n", "struct ", name, " {\n",
                "    using Scalar = ", design.wide ? "double" : "float", ";\n",
                "    using Warp = cuda::Warp<Scalar, ", design.rows, ">;\n",
                "    using Floats = Columns<float, Warp::own>;\n",
                "    using Inputs = Halves<Warp::own>;\n",
                "    static constexpr int fold = ", program.tiling.fold, ", slots = ", placed.slots,
                ", bytes = ", candidate.warp_bytes, ";\n\n",
                "    FLOWGPU_DEVICE static const std::int32_t* tables() { return ", name,
                "_tables; }\n", "    FLOWGPU_DEVICE static const double* constants() { return ",
                name, "_constants; }\n\n", "    template <class Weights>\n",
                "    FLOWGPU_WHOLE static void prologue([[maybe_unused]] const Warp warp, "
                "[[maybe_unused]] Weights& weights) {\n",
                locals, prologue.text, "    }\n\n", "    template <class Weights, class Rows>\n",
                "    FLOWGPU_WHOLE static void body(const Warp warp, [[maybe_unused]] Weights& "
                "weights, const Rows& rows) {\n",
                locals, variables, body.text, "    }\n};\n")
        .text;
}

}  // namespace

Target Target::of_architecture(int architecture) {
    const int kilobytes = architecture == 80 || architecture == 87   ? 163
                          : architecture >= 90 && architecture < 120 ? 227
                                                                     : 99;
    return {kilobytes * 1024};
}

Generated generate(const Emit& emit, const Usage& usage, const Target& target,
                   const std::string& name) {
    const bool wide = usage.dtype == DType::float64;
    if (usage.solves) throw NotSpecialised("it solves an ODE");
    if (wide && !usage.mixed) throw NotSpecialised("it is in float64");

    // Best first: rows of one number need 128 to fill a warp's wide accesses, and 32 rows read each
    // weight half as often as 16 do.
    std::optional<Program> program;
    std::optional<Candidate> best;
    for (int fold = usage.foldable ? 4 : 1; fold >= 1 && (!best || best->warps < enough_warps);
         fold /= 4) {
        program = emit(tiling_of(fold));
        move_clears_ahead(program->ops);
        const Buffers buffers(*program, wide);
        if (buffers.widest_hidden_layer() > most_hidden_units)
            throw NotSpecialised(message("a layer is wider than ", most_hidden_units, " units"));
        const bool ring = !target.alone && wants_ring(*program);
        const auto attempt = [&](int rows, bool through_ring) {
            return best
                .emplace(*program, buffers, Design{wide, usage.tf32, rows, through_ring}, target)
                .warps;
        };
        const bool may_fit_32 = buffers.widest_hidden_layer() <= 3 * most_hidden_units / 4;
        if (may_fit_32 && attempt(32, ring) >= enough_warps) break;
        if (attempt(16, ring) < 1 && ring) attempt(16, false);
    }
    if (!best || !program || best->warps < 1)
        throw NotSpecialised("16 of its rows do not fit in shared memory");

    const bool one_block = best->design.ring || best->warps < 8;
    std::string text =
        struct_of(*program, *best, name, target.alone, usage.kernels == Kernels::specialised);
    return {.code = std::move(text),
            .stream = std::move(best->lowered.stream),
            .footprint = {.span = best->design.rows * program->tiling.fold,
                          .warp_bytes = best->warp_bytes,
                          .ring_bytes = best->ring_bytes,
                          .least_warps = best->design.ring ? std::min(best->warps, 4) : 1,
                          .most_warps = one_block ? best->warps : 4,
                          .blocks = one_block ? 1 : best->warps / 4}};
}

std::string kernel_code(const Generated& generated) {
    const Footprint& footprint = generated.footprint;
    const std::vector<std::int32_t>& stages = generated.stream.stages;
    Expression stage_table;
    Expression weights = code("DirectWeights(stream, threadIdx.x % 32)");
    if (footprint.ring_bytes > 0) {
        stage_table =
            code("static constexpr ", stages.size() < 4096 ? "__constant__" : "__device__",
                 " std::int32_t stages[] = {", literals(stages), "};\n\n");
        weights = code("RingWeights<", listed(stages.size() - 1, 32 * footprint.least_warps),
                       ">(stream, stages, static_cast<Word*>(ptx::shared_memory()))");
    }
    return code("\nnamespace flowgpu::kernels::cuda {\n\n", generated.code, "\n", stage_table,
                "extern \"C\" __global__ void __launch_bounds__(",
                listed(32 * footprint.most_warps, footprint.blocks), ")\n", kernel_name,
                "(const __grid_constant__ Launch launch, const Word* __restrict__ stream) {\n",
                "    run_launch<Generated>(launch, ", listed(weights, footprint.ring_bytes),
                ");\n}\n\n}\n")
        .text;
}

std::string kernel_source(const Generated& generated) {
    return code("// Generated by flowgpu. The flow's own code comes last, after the library's.\n\n",
                standard_headers, device_headers, kernel_code(generated))
        .text;
}

}  // namespace flowgpu::kernels::generator
