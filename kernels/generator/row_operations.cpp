#include "kernels/generator/row_operations.hpp"

#include <algorithm>
#include <stdexcept>

namespace flowgpu::kernels::generator {
namespace {

/// A bijection with more parameters keeps its temporaries in their slots.
constexpr int most_held = 100;

class RowWriter {
public:
    RowWriter(const Program& program, const Op& op, const Design& design, Listing& listing)
        : program_(&program), op_(&op), design_(design), listing_(&listing) {}

    [[nodiscard]] Statement write() const {
        const Op& op = *op_;
        switch (op.code) {
            case Code::load: return transfer("load", op.transfer);
            case Code::store: return transfer("store", op.transfer);
            case Code::gather: return shuffle("gather", op.shuffle);
            case Code::scatter: return shuffle("scatter", op.shuffle);
            case Code::clear:
                return call("clear", op.run.count, 1, listed(op.run.count, slot(op.run.first)));
            case Code::draw:
                return call("draw", op.draw.pairs, 150,
                            listed(op.draw.pairs, slot(op.draw.first), op.draw.normal));
            case Code::activate: return pointwise("activate", op.pointwise.count, op.pointwise);
            case Code::activate_backward:
                return pointwise("activate_backward", op.pointwise.count, op.pointwise);
            case Code::normalize: return pointwise("normalize", 1, op.pointwise);
            case Code::normalize_backward: return pointwise("normalize_backward", 1, op.pointwise);
            case Code::multiply: return multiply(op.multiply);
            case Code::bijection:
            case Code::bijection_backward: return bijection(op.bijection);
            case Code::root_step: return root_step(op.root_step);
            case Code::convert: return convert(op.conversion);
            case Code::mixture_prepare: return mixture("mixture_prepare", op.mixture);
            case Code::mixture_density: return mixture("mixture_density", op.mixture);
            case Code::mixture_draw: return mixture("mixture_draw", op.mixture);
            case Code::mixture_backward: return mixture("mixture_backward", op.mixture);
            case Code::total: return total(op.total);
            default: throw std::logic_error("this operation does not work on rows");
        }
    }

private:
    /// A loop over items, which is unrolled as far as that keeps it small.
    struct Loop {
        int unroll, trips;
    };

    [[nodiscard]] Loop loop_over(int items, int cost) const {
        const int rounds = std::max(1, ceil_div(items, 32 / design_.rows));
        int unroll = std::clamp(360 / cost, 1, std::min(rounds, 32));
        while (rounds % unroll != 0) --unroll;
        return {unroll, rounds / unroll};
    }

    /// `cost` is that of one item.
    [[nodiscard]] Statement call(const char* name, int items, int cost,
                                 const Expression& fields) const {
        const Loop loop = loop_over(items, cost);
        return {.code = code(name, "(warp.by_rows<", design_.type_of(*op_), ", ",
                             listed(loop.trips, loop.unroll), ">(), {", fields, "})"),
                .cost = cost * loop.unroll,
                .registers = 32,
                .trips = loop.trips};
    }

    [[nodiscard]] std::vector<int> table_of(int position, int count) const {
        return {program_->tables.begin() + position, program_->tables.begin() + position + count};
    }

    [[nodiscard]] Statement transfer(const char* name, const Transfer& op) const {
        const std::vector<int> slots = table_of(op.table, op.count);
        const int fold = program_->tiling.fold;
        const int count = op.count / fold;
        int stride = fold == 1 ? 0 : slots[count] - slots[0];
        for (int i = 0; i < op.count && stride != none; ++i) {
            if (slots[i] != slots[0] + i / count * stride + i % count) stride = none;
        }
        // Buffers move apart when they are placed.
        const auto next = std::ranges::upper_bound(program_->buffers, slots.front());
        if (next != program_->buffers.end() && *next <= slots.back()) stride = none;
        return {
            .code = code(
                "rows.", name, "(warp, TableShape<", listed(count, fold, stride), ">{}, {",
                listed(op.array, op.count, listing_->table(slots), slot(op.guard), op.cotangent),
                "})"),
            .cost = 30 + 4 * std::min(op.count, 32),
            .registers = 48,
            .trips = std::max(1, op.count * design_.rows / (design_.wide ? 512 : 1024))};
    }

    [[nodiscard]] Statement shuffle(const char* name, const Shuffle& op) const {
        return call(name, op.count, 4,
                    listed(op.count, listing_->table(table_of(op.table, op.count)), slot(op.run)));
    }

    [[nodiscard]] Statement pointwise(const char* name, int items, const Pointwise& op) const {
        return call(name, items, items < op.count ? 8 * op.count : 20,
                    listed(op.count, slot(op.in), slot(op.out), slot(op.g_in), slot(op.g_out),
                           code("Activation{", static_cast<int>(op.activation), "}"),
                           slot(op.slope), slot(op.g_slope)));
    }

    [[nodiscard]] Statement multiply(const Multiply& op) const {
        return call("multiply", op.count, 5,
                    listed(op.count, slot(op.a), slot(op.b), slot(op.addend), slot(op.out)));
    }

    [[nodiscard]] Statement root_step(const RootStep& op) const {
        return call("root_step", 1, 100,
                    listed(slot(op.state), slot(op.y), slot(op.value), slot(op.slope)));
    }

    [[nodiscard]] Statement convert(const Conversion& op) const {
        return call("convert", op.count, 4,
                    listed(op.count, slot(op.in), slot(op.out), op.widen, op.accumulate));
    }

    [[nodiscard]] Statement mixture(const char* name, const Mixture& op) const {
        return call(
            name, 1, 400,
            listed(op.features, op.components, op.full, op.spherical, op.tied, op.negate,
                   op.epsilon, slot(op.parameters), slot(op.prepared), slot(op.work), slot(op.x),
                   slot(op.noise), slot(op.ladj), slot(op.g_parameters), slot(op.g_x)));
    }

    [[nodiscard]] Statement total(const Total& op) const {
        return call("total", 1, 10 + 5 * (op.count + op.checked),
                    listed(op.count, slot(op.ladj), slot(op.out),
                           listing_->table(table_of(op.table, op.checked)), op.checked, op.point,
                           op.negate));
    }

    [[nodiscard]] Statement bijection(const Bijection& op) const {
        const bool backward = op_->code == Code::bijection_backward;
        const int parameters = op.feature_stride;
        const int precision = design_.wide ? 2 : 1;
        const int cost = (20 + 11 * std::min(parameters, most_held)) * (backward ? 2 : 1) *
                         precision * precision;
        const Loop loop = loop_over(op.count, cost);
        const bool held = parameters > 0 && parameters * precision <= most_held;
        const Expression tile =
            held ? code("warp.with_work<", listed(loop.trips, loop.unroll, parameters), ">(",
                        listed(slot(op.parameters), slot(backward ? op.work : none)), ")")
                 : code("warp.by_rows<Scalar, ", listed(loop.trips, loop.unroll), ">()");
        const Settings& s = op.settings;
        const Expression map = code("Bijections::At<", s.kind, ">");
        return {
            .code = code(
                backward ? code("apply_backward<", map) : code("apply<", listed(map, op.inverse)),
                ">(", tile, ", {",
                listed(
                    code("{", listed(s.kind, s.size, s.count, s.flag, s.bound, s.inverse_log_slope),
                         "}"),
                    op.count, slot(op.parameters), slot(op.work), op.feature_stride,
                    op.parameter_stride, slot(op.in), slot(op.out), slot(op.ladj), slot(op.g_in),
                    slot(op.g_out), op.constants, op.inverse, op.prepared),
                "})"),
            .cost = cost * loop.unroll,
            .registers = precision * (24 + (held ? parameters : 0)) + (backward ? 16 : 0),
            .trips = loop.trips};
    }

    const Program* program_;
    const Op* op_;
    Design design_;
    Listing* listing_;
};

}  // namespace

Statement row_statement(const Program& program, const Op& op, const Design& design,
                        Listing& listing) {
    return RowWriter(program, op, design, listing).write();
}

}  // namespace flowgpu::kernels::generator
