#include "kernels/generator/lowering.hpp"

#include "kernels/generator/products.hpp"
#include "kernels/generator/row_operations.hpp"

namespace flowgpu::kernels::generator {
namespace {

bool needs_only_signs(const Op& op) {
    return op.code == Code::activate_backward &&
           (op.pointwise.activation == Activation::relu ||
            op.pointwise.activation == Activation::leaky_relu);
}

/// The buffers in threads whose signs a backward pass needs, by the last product that writes them.
std::map<int, int> rectified_buffers(const Program& program, const Buffers& buffers) {
    std::map<int, int> last_writes;
    std::map<int, int> wanted;
    for (int index = 0; index < std::ssize(program.ops); ++index) {
        const Op& op = program.ops[index];
        if (op.code == Code::product) last_writes[buffers.index_of(op.product.out)] = index;
        if (!needs_only_signs(op) || !buffers.in_threads(op.pointwise.in)) continue;
        const auto written = last_writes.find(buffers.index_of(op.pointwise.in));
        if (written != last_writes.end()) wanted[written->second] = written->first;
    }
    return wanted;
}

/// An operation whose operands all stay in threads, where they line up, 8 units at a time.
void write_pointwise(const Writing& writing, const Op& op, int any_run) {
    const int count = op.code == Code::clear      ? op.run.count
                      : op.code == Code::scatter  ? op.shuffle.count
                      : op.code == Code::multiply ? op.multiply.count
                                                  : op.pointwise.count;
    for (int skip = -writing.buffers.offset_of(any_run) % strip_width; skip < count;
         skip += strip_width) {
        const auto in = [&](int run) {
            return run == none ? code("Floats::empty()")
                               : writing.values.read(Units::of_run(run, count, skip), "float");
        };
        const auto out = [&](int run, const Expression& value, int cost) {
            if (run != none)
                writing.values.write(Units::of_run(run, count, skip),
                                     {value, 2 * cost * writing.design.own(), 16});
        };
        const Pointwise& f = op.pointwise;
        const auto derivative = [&](int order) {
            return code("activated<", listed(static_cast<int>(f.activation), order), ">(",
                        needs_only_signs(op)
                            ? writing.values.read_signs(Units::of_run(f.in, count, skip))
                            : in(f.in),
                        ")");
        };
        if (op.code == Code::clear) {
            out(op.run.first, in(none), 0);
        } else if (op.code == Code::scatter) {
            const int sums = writing.program.tables[op.shuffle.table];
            out(sums, code(in(sums), " + ", in(op.shuffle.run)), 1);
        } else if (op.code == Code::multiply) {
            out(op.multiply.out,
                code(in(op.multiply.addend), ".plus(", listed(in(op.multiply.a), in(op.multiply.b)),
                     ")"),
                1);
        } else if (op.code == Code::activate) {
            out(f.slope, derivative(1), 3);  // first, since the value may take the input's place
            out(f.out, derivative(0), 10);
        } else {
            Expression g = code(in(f.g_in == f.g_out ? none : f.g_in), ".plus(",
                                listed(in(f.g_out), derivative(1)), ")");
            if (f.g_slope != none)
                g.append(code(".plus(", listed(in(f.g_slope), derivative(2)), ")"));
            out(f.g_in, g, 6);
        }
    }
}

bool is_on_rows(const Writing& writing, int index, Code code) {
    const std::vector<Op>& ops = writing.program.ops;
    if (index < 0 || index >= std::ssize(ops) || ops[index].code != code) return false;
    return !writing.buffers.in_threads(code == Code::clear ? ops[index].run.first
                                                           : ops[index].shuffle.run);
}

/// Whether a clear is one of the two that come just before a scatter.
bool scatter_follows(const Writing& writing, int index) {
    return is_on_rows(writing, index + 1, Code::scatter) ||
           (is_on_rows(writing, index + 1, Code::clear) &&
            is_on_rows(writing, index + 2, Code::scatter));
}

/// An adjoint is cleared when it is first added to, so of two layers of one shape, one may clear
/// more than the other. To share a loop all the same, every scatter starts with two clears, of any
/// size.
void write_clears(const Writing& writing, int scatter) {
    Expression clears;
    bool present = true;
    for (const int index : {scatter - 1, scatter - 2}) {
        present = present && is_on_rows(writing, index, Code::clear);
        const Run run = present ? writing.program.ops[index].run
                                : Run{0, writing.program.ops[scatter].shuffle.run};
        clears.append(code(clears.text.empty() ? "" : "; ", "warp.clear(",
                           listed(slot(run.first), number(run.count)), ")"));
    }
    writing.listing.statements.push_back({.code = clears, .cost = 20, .then_barrier = true});
}

void write_operation(const Writing& writing, int index) {
    const Op& op = writing.program.ops[index];
    std::vector<Statement>& statements = writing.listing.statements;
    const std::vector<int> runs = pointwise_runs(writing.program, op);
    if (op.code == Code::mark) {  // outside a solver, only a root search has one
        writing.values.forget_all();
        statements.push_back({.code = code("do {"), .nesting = 1});
    } else if (op.code == Code::repeat) {
        statements.push_back(
            {.code = code("} while (warp.any_zero(", slot(op.repeat.done), "))"), .nesting = -1});
    } else if (op.code == Code::product) {
        if (op.product.panels > 0) write_product(writing, index);
    } else if (!runs.empty() && writing.buffers.in_threads(runs.front())) {
        write_pointwise(writing, op, runs.front());
    } else if (op.code == Code::clear && scatter_follows(writing, index)) {
        // The scatter writes it.
    } else {
        if (op.code == Code::scatter) write_clears(writing, index);
        statements.push_back(row_statement(writing.program, op, writing.design, writing.listing));
        writing.listing.for_each_slot(statements.back(), [&](int slot) {
            writing.values.forget(writing.buffers.index_of(slot));
        });
    }
}

}  // namespace

Lowered lower(const Program& program, const Buffers& buffers, const Design& design) {
    Listing listing;
    HiddenValues values(buffers, design, listing);
    StreamWriter stream(design.ring);
    const std::map<int, int> rectified = rectified_buffers(program, buffers);
    for (int index = 0; index < std::ssize(program.ops); ++index) {
        const std::size_t first = listing.statements.size();
        write_operation({program, buffers, design, listing, values, stream}, index);
        if (const auto found = rectified.find(index); found != rectified.end())
            values.keep_signs(found->second);
        // The next operation may give these slots to other lanes.
        bool uses_slots = false;
        for (std::size_t i = first; i < listing.statements.size(); ++i)
            listing.for_each_slot(listing.statements[i], [&](int) { uses_slots = true; });
        if (uses_slots) listing.statements.back().then_barrier = true;
        // A ring brings the whole stream for each tile, so there the prologue is run each time.
        if (index < program.prologue && !design.ring)
            listing.prologue = static_cast<int>(listing.statements.size());
    }
    return {std::move(listing), stream.finish()};
}

}  // namespace flowgpu::kernels::generator
