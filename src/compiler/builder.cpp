#include "src/compiler/builder.hpp"

#include <memory>

#include "kernels/math/root.hpp"

namespace flowgpu::compiler {

using kernels::Activation;
using kernels::Code;
using kernels::Op;

Slot Builder::zeros(int count) {
    const Slot first = allocate(count);
    // Never narrow: clearing a whole slot serves both precisions.
    assembler_.emit({{}, {first}, [=](Linker& link) {
                         return Op{.code = Code::clear, .run = {count, link(first)}};
                     }});
    return first;
}

void Builder::load(int array, const Slots& slots, bool cotangent) {
    if (slots.empty()) return;
    emit({}, slots, [=](Linker& link) {
        const auto count = static_cast<std::int32_t>(slots.size());
        return Op{.code = Code::load,
                  .transfer = {array, count, link.table(slots), kernels::none, cotangent}};
    });
}

Slots Builder::load(int array, int count) {
    Slots slots = run_of(allocate(count), count);
    load(array, slots);
    return slots;
}

void Builder::store(int array, const Slots& slots, Slot guard) {
    if (slots.empty()) return;
    emit(join(slots, {guard}), {}, [=](Linker& link) {
        const auto count = static_cast<std::int32_t>(slots.size());
        return Op{.code = Code::store,
                  .transfer = {array, count, link.table(slots), link(guard), false}};
    });
}

Slots Builder::draw(int count, bool normal) {
    const int pairs = kernels::ceil_div(count, 2);
    const Slot first = allocate(2 * pairs);
    emit({}, {first}, [=](Linker& link) {
        return Op{.code = Code::draw, .draw = {pairs, link(first), normal}};
    });
    Slots slots(count);
    for (int i = 0; i < count; ++i) slots[i] = first + (i / 2 + i % 2 * pairs);
    return slots;
}

Slot Builder::total(Slot ladj, int count, const Slots& checked, int point, bool negate) {
    const Slot out = allocate(1);
    emit(join(checked, {ladj}), {out}, [=](Linker& link) {
        return Op{.code = Code::total,
                  .total = {count, link(ladj), link(out), link.table(checked),
                            static_cast<std::int32_t>(checked.size()), point, negate}};
    });
    return out;
}

void Builder::gather(const Slots& slots, Slot run) {
    if (slots.empty()) return;
    emit_gather(slots, run);
    record([=, this] { emit_scatter(adjoints(slots), adjoint(run)); });
}

Slot Builder::contiguous(const Slots& slots) {
    return slots == run_of(slots.front(), static_cast<int>(slots.size())) ? slots.front()
                                                                          : copy(slots);
}

Slot Builder::copy(const Slots& slots) {
    const Slot run = allocate(static_cast<int>(slots.size()));
    gather(slots, run);
    return run;
}

void Builder::product(const Matrix& matrix, Slot in, Slot out, Slot addend, Activation rectifier) {
    emit_product(matrix, in, out, addend, rectifier);
    record([=, this] {
        const Slot g_out = adjoint(out);
        // A rectifier's output has the sign of its input, so the input need not have been kept.
        if (rectifier != Activation::none)
            emit_pointwise(Code::activate_backward, rectifier, matrix.outputs, out, {}, g_out,
                           g_out);
        if (addend) emit_scatter(run_of(adjoint(addend), matrix.outputs), g_out);
        if (gradients_ == Gradients::all && matrix.trainable) emit_outer_product(matrix, in, g_out);
        if (matrix.inputs > 0)
            emit_product(matrix.transposed(), g_out, adjoint(in), adjoint(in), Activation::none);
    });
}

void Builder::activate(Activation activation, int count, Slot in, Slot out, Slot slope) {
    emit_pointwise(Code::activate, activation, count, in, out, {}, {}, slope);
    record([=, this] {
        emit_pointwise(Code::activate_backward, activation, count, in, {}, adjoint(in),
                       adjoint(out), {}, adjoint(slope));
    });
}

Slot Builder::multiply(int count, Slot a, Slot b, Slot addend) {
    const Slot out = allocate(count);
    emit_multiply(count, a, b, addend, out);
    record([=, this] {
        emit_multiply(count, adjoint(out), b, adjoint(a), adjoint(a));
        emit_multiply(count, adjoint(out), a, adjoint(b), adjoint(b));
        if (addend) emit_scatter(run_of(adjoint(addend), count), adjoint(out));
    });
    return out;
}

void Builder::normalize(int count, Slot in, Slot out) {
    emit_pointwise(Code::normalize, Activation::none, count, in, out);
    record([=, this] {
        emit_pointwise(Code::normalize_backward, Activation::none, count, in, {}, adjoint(in),
                       adjoint(out));
    });
}

void Builder::apply(const Application& application) {
    const int size = application.count * application.parameter_count;
    const bool keep = recording_ && !tiling_.recompute;
    const Slot first = keep ? application.parameters() : quietly(application.parameters);
    const Slot work = keep ? allocate(size) : first;
    emit_bijection(application, first, work, replaying_ ? Slot{} : application.ladj);
    record([=, this] {
        const std::size_t mark = notes_.size();
        const Slot parameters = keep ? first : application.parameters();
        // The bijection is its parameters' only reader, and writes their whole adjoint.
        const Slot g_parameters = keep ? work : allocate(size);
        adjoints_[parameters.buffer] = g_parameters.buffer;
        emit_bijection(application, parameters, g_parameters, adjoint(application.ladj),
                       adjoint(application.in), adjoint(application.out));
        unwind(mark);
    });
}

Slot Builder::detach(Slot slot) {
    const Slot copy = allocate(1);
    emit_gather({slot}, copy);
    return copy;
}

void Builder::convert(int count, Slot in, Slot out, bool widen) {
    if (count == 0) return;
    emit_conversion(count, in, out, widen, false);
    record([=, this] { emit_conversion(count, adjoint(out), adjoint(in), !widen, true); });
}

Slot Builder::find_root(Slot y, const Slots& uses,
                        const std::function<std::pair<Slot, Slot>(Slot)>& evaluate) {
    const Slot state = allocate(kernels::RootSearch<double>::size);
    const auto step = [&](Slot value, Slot slope) {
        emit({state, y, value, slope}, {state}, [=](Linker& link) {
            return Op{.code = Code::root_step,
                      .root_step = {link(state), link(y), link(value), link(slope)}};
        });
    };
    step({}, {});
    const auto start = std::make_shared<int>();
    mark({state}, [start](Linker&, int position) { *start = position; });
    const auto [value, slope] = quietly([&] { return evaluate(state + 1); });
    step(value, slope);
    emit(join(uses, {state, y}), {},
         [=](Linker& link) { return Op{.code = Code::repeat, .repeat = {*start, link(state)}}; });
    return detach(state + 1);
}

Slot Builder::prepare_mixture(const kernels::Mixture& shape, Slot parameters) {
    const Slot prepared = allocate(shape.prepared_size());
    emit({parameters}, {prepared}, [=](Linker& link) {
        Op op{.code = Code::mixture_prepare, .mixture = shape};
        op.mixture.parameters = link(parameters);
        op.mixture.prepared = link(prepared);
        return op;
    });
    return prepared;
}

void Builder::mixture(const kernels::Mixture& shape, Slot parameters, Slot prepared, Slot x,
                      Slot ladj, Slot noise) {
    const auto emit_mixture = [=, this](Code code, Slot sum, Slot g_parameters, Slot g_x) {
        const Slot work = allocate(shape.work_size());
        emit({parameters, prepared, x, noise, sum, g_parameters, g_x},
             {work, code == Code::mixture_draw ? x : sum, g_parameters, g_x}, [=](Linker& link) {
                 return Op{
                     .code = code,
                     .mixture = {shape.features, shape.components, shape.full, shape.spherical,
                                 shape.tied, static_cast<bool>(noise), shape.epsilon,
                                 link(parameters), link(prepared), link(work), link(x), link(noise),
                                 link(sum), link(g_parameters), link(g_x)}};
             });
    };
    if (noise) emit_mixture(Code::mixture_draw, {}, {}, {});
    if (ladj) emit_mixture(Code::mixture_density, ladj, {}, {});
    record([=, this] {
        emit_mixture(Code::mixture_backward, adjoint(ladj), adjoint(parameters), adjoint(x));
    });
}

Slots Builder::checkpoint(const std::function<Slots()>& body, bool always) {
    if (!recording_ || !(always || tiling_.recompute)) return body();
    Slots outputs = quietly(body);
    record([=, this] {
        const std::size_t mark = notes_.size();
        replaying_ = true;
        const Slots again = body();
        replaying_ = false;
        for (std::size_t i = 0; i < outputs.size(); ++i) {
            const int shared = adjoint(outputs[i]).buffer;
            adjoints_[again[i].buffer] = shared;
        }
        unwind(mark);
    });
    return outputs;
}

void Builder::mark(const Slots& alive, const std::function<void(Linker&, int)>& on_link) {
    emit(alive, {}, [=](Linker& link) {
        on_link(link, static_cast<int>(link.program().ops.size()));
        return Op{.code = Code::mark};
    });
}

void Builder::restart(Gradients gradients) {
    gradients_ = gradients;
    recording_ = gradients != Gradients::none;
    notes_.clear();
    adjoints_.clear();
    transposes_.clear();
}

Slot Builder::adjoint(Slot slot) {
    if (!slot) return {};
    if (!adjoints_.contains(slot.buffer))
        adjoints_[slot.buffer] = zeros(assembler_.size_of(slot)).buffer;
    return {adjoints_[slot.buffer], slot.offset};
}

Slots Builder::adjoints(const Slots& slots) {
    Slots result;
    for (const Slot slot : slots) result.push_back(adjoint(slot));
    return result;
}

void Builder::record(std::function<void()> emit_adjoint) {
    if (!recording_) return;
    notes_.emplace_back([this, narrow = narrow_, note = std::move(emit_adjoint)] {
        narrow_ = narrow;
        note();
        narrow_ = false;
    });
}

void Builder::unwind(std::size_t mark) {
    while (notes_.size() > mark) {
        const std::function<void()> emit_adjoint = std::move(notes_.back());
        notes_.pop_back();
        emit_adjoint();
    }
}

void Builder::emit_product(const Matrix& matrix, Slot in, Slot out, Slot addend,
                           Activation rectifier, bool resumes) {
    if (matrix.inputs == 0) in = out;
    emit({in, addend, resumes ? out : Slot{}}, {out}, [=](Linker& link) {
        Op op{.code = Code::product,
              .product = {0, 0, link(in), link(out), link(addend), 0, rectifier, resumes}};
        link.pack_product(matrix, op.product);
        return op;
    });
}

void Builder::emit_outer_product(const Matrix& matrix, Slot in, Slot g_out) {
    int pitch = 0;
    Slot source = matrix.inputs == 0 ? g_out : Slot{in.buffer, 0};
    if (tiling_.transpose_granule > 1 && matrix.inputs > 0) {
        const int count = assembler_.size_of(in);
        pitch = kernels::round_up(count, transpose_granule(tiling_, narrow_));
        if (!transposes_.contains(in.buffer)) {
            transposes_[in.buffer] = allocate(pitch);
            emit_pointwise(Code::transpose, Activation::none, count, source,
                           transposes_[in.buffer]);
        }
        source = transposes_[in.buffer];
    }
    emit({source, g_out}, {}, [=](Linker& link) {
        Op op{.code = Code::outer_product,
              .product = {0, 0, link(source), link(g_out), kernels::none, pitch, Activation::none}};
        link.pack_outer_product(matrix, matrix.inputs == 0 ? 0 : in.offset, op.product);
        return op;
    });
}

void Builder::emit_conversion(int count, Slot in, Slot out, bool widen, bool accumulate) {
    emit({in, accumulate ? out : Slot{}}, {out}, [=](Linker& link) {
        return Op{.code = Code::convert,
                  .conversion = {count, link(in), link(out), widen, accumulate}};
    });
}

void Builder::emit_gather(const Slots& slots, Slot run) {
    emit(slots, {run}, [=](Linker& link) {
        return Op{
            .code = Code::gather,
            .shuffle = {static_cast<std::int32_t>(slots.size()), link.table(slots), link(run)}};
    });
}

void Builder::emit_scatter(const Slots& slots, Slot run) {
    emit(join(slots, {run}), slots, [=](Linker& link) {
        return Op{
            .code = Code::scatter,
            .shuffle = {static_cast<std::int32_t>(slots.size()), link.table(slots), link(run)}};
    });
}

void Builder::emit_pointwise(Code code, Activation activation, int count, Slot in, Slot out,
                             Slot g_in, Slot g_out, Slot slope, Slot g_slope) {
    emit({in, g_in, g_out, g_slope}, {out, g_in, slope}, [=](Linker& link) {
        return Op{.code = code,
                  .pointwise = {count, link(in), link(out), link(g_in), link(g_out), activation,
                                link(slope), link(g_slope)}};
    });
}

void Builder::emit_multiply(int count, Slot a, Slot b, Slot addend, Slot out) {
    emit({a, b, addend}, {out}, [=](Linker& link) {
        return Op{.code = Code::multiply,
                  .multiply = {count, link(a), link(b), link(addend), link(out)}};
    });
}

void Builder::emit_bijection(const Application& application, Slot parameters, Slot work, Slot ladj,
                             Slot g_in, Slot g_out) {
    const bool backward = static_cast<bool>(g_in);
    const bool prepared = backward && !tiling_.recompute;
    const int feature_stride =
        parameter_position(application.count, application.parameter_count, 1, 0);
    const int parameter_stride =
        parameter_position(application.count, application.parameter_count, 0, 1);
    // The backward pass reads only x, which is the output of an inverse.
    const Slot in = backward && application.inverse ? Slot{} : application.in;
    const Slot out = backward && !application.inverse ? Slot{} : application.out;
    emit({parameters, in, backward ? out : Slot{}, ladj, g_in, g_out, prepared ? work : Slot{}},
         backward ? Slots{work, g_in} : Slots{work, out, ladj},
         [=, settings = application.settings, count = application.count,
          inverse = application.inverse, constants = application.constants](Linker& link) {
             return Op{.code = backward ? Code::bijection_backward : Code::bijection,
                       .bijection = {settings, count, link(parameters), link(work), feature_stride,
                                     parameter_stride, link(in), link(out), link(ladj), link(g_in),
                                     link(g_out), link.constants(constants), inverse, prepared}};
         });
}

}  // namespace flowgpu::compiler
