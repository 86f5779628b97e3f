#pragma once

#include <map>
#include <utility>

#include "src/compiler/assembler.hpp"

namespace flowgpu::compiler {

/// What a program differentiates by.
enum class Gradients : std::uint8_t { none, inputs, all };

/// One application of a bijection to a run of features.
struct Application {
    kernels::Settings settings;
    int count;
    int parameter_count;
    /// Emits the parameters, each at Builder::parameter_position. It may be called twice.
    std::function<Slot()> parameters;
    Slot in, out;
    Slot ladj;  ///< or none
    bool inverse;
    std::vector<double> constants;
};

/// Writes a tile program, and its backward pass along with it. Each operation that is emitted
/// leaves a note of how to emit its adjoint, and `differentiate` plays the notes in reverse.
/// Every buffer has an adjoint of the same size, which starts at zero and is added to.
class Builder {
public:
    Builder(const kernels::Tiling& tiling, Gradients gradients, bool mixed)
        : tiling_(tiling),
          mixed_(mixed),
          gradients_(gradients),
          recording_(gradients != Gradients::none) {}

    [[nodiscard]] const kernels::Tiling& tiling() const { return tiling_; }
    /// Whether a backward pass will read the values that are being emitted.
    [[nodiscard]] bool recording() const { return recording_; }

    Slot allocate(int count) { return assembler_.allocate(count); }
    Slot zeros(int count);

    // The edges of a program. These have no adjoints.
    void load(int array, const Slots& slots, bool cotangent = false);
    Slots load(int array, int count);
    void store(int array, const Slots& slots, Slot guard = {});
    /// Standard normal numbers, or uniform ones.
    Slots draw(int count, bool normal);
    /// Copies one slot to a run.
    void broadcast(Slot slot, Slot run, int count) { emit_gather(Slots(count, slot), run); }
    /// See kernels::Total.
    Slot total(Slot ladj, int count, const Slots& checked, int point, bool negate);

    void gather(const Slots& slots, Slot run);
    /// The start of a run with these values, which is a copy unless they already form one.
    Slot contiguous(const Slots& slots);
    /// The same for what a layer takes. Where the tiling wants layers of one shape to
    /// emit the same operations, it is always a copy.
    Slot layer_input(const Slots& slots) {
        return tiling_.generated ? copy(slots) : contiguous(slots);
    }
    /// out = rectifier(matrix in + addend). The rectifier is none, relu or leaky_relu.
    void product(const Matrix& matrix, Slot in, Slot out, Slot addend = {},
                 kernels::Activation rectifier = kernels::Activation::none);
    /// The same, with the sums that `out` holds in place of the bias. It has no adjoint, and needs
    /// `features_across_lanes`.
    void resume_product(const Matrix& matrix, Slot in, Slot out, Slot addend = {},
                        kernels::Activation rectifier = kernels::Activation::none) {
        emit_product(matrix, in, out, addend, rectifier, true);
    }
    /// With `slope`, also writes the derivative there.
    void activate(kernels::Activation activation, int count, Slot in, Slot out, Slot slope = {});
    /// a b + addend, in a new buffer.
    Slot multiply(int count, Slot a, Slot b, Slot addend = {});
    void normalize(int count, Slot in, Slot out);
    void apply(const Application& application);

    /// A copy that no gradient flows back through.
    Slot detach(Slot slot);

    /// Whether networks should run in float32, between conversions.
    [[nodiscard]] bool mixed() const { return mixed_; }
    /// While this is set, products and activations work in float32.
    void set_narrow(bool narrow) { narrow_ = narrow; }
    void convert(int count, Slot in, Slot out, bool widen);

    /// The x with f(x) = y, without a gradient. `evaluate(x)` emits f and f', and reads only x and
    /// the buffers of `uses`.
    Slot find_root(Slot y, const Slots& uses,
                   const std::function<std::pair<Slot, Slot>(Slot x)>& evaluate);

    /// While this is set, operations go to the prologue. They may read nothing but weights and each
    /// other's results, and nothing else may write to those.
    void set_once(bool once) { once_ = once; }

    /// `shape` has all but the slots. Returns what `mixture` needs besides the parameters.
    Slot prepare_mixture(const kernels::Mixture& shape, Slot parameters);
    /// Adds the log density at x to `ladj`; with `noise`, first draws x from it, and subtracts.
    void mixture(const kernels::Mixture& shape, Slot parameters, Slot prepared, Slot x, Slot ladj,
                 Slot noise = {});

    /// Where, in a run of `count` features with `parameter_count` each, a parameter lies.
    [[nodiscard]] int parameter_position(int count, int parameter_count, int feature,
                                         int parameter) const {
        return tiling_.features_across_lanes ? parameter * count + feature
                                             : feature * parameter_count + parameter;
    }

    /// Emits `body`. Where the tiling asks for it, or `always`, the backward pass emits it again,
    /// so that its inner values need not stay alive in between.
    Slots checkpoint(const std::function<Slots()>& body, bool always = false);

    Slot adjoint(Slot slot);
    Slots adjoints(const Slots& slots);
    /// Makes the run at `cotangent` the adjoint of the run at `value`.
    void seed(Slot cotangent, Slot value, int count) {
        emit_gather(run_of(cotangent, count), adjoint(value));
    }
    /// Emits the backward pass. The adjoints of the outputs must have been filled.
    void differentiate() { unwind(0); }

    /// Ends a Section. The buffers of `alive` keep their slots until here, and whatever fills them
    /// is kept. `on_link` is told the mark's position.
    void mark(const Slots& alive, const std::function<void(Linker&, int position)>& on_link);
    /// Starts anew, with no notes and no adjoints, as a section that is run by itself must.
    void restart(Gradients gradients);
    [[nodiscard]] Gradients gradients() const { return gradients_; }

    [[nodiscard]] std::optional<kernels::Program> finish() const {
        return assembler_.assemble(tiling_);
    }

private:
    void emit(Slots reads, Slots writes, std::function<kernels::Op(Linker&)> link) {
        assembler_.emit({std::move(reads), std::move(writes), std::move(link), narrow_, once_});
    }
    Slot copy(const Slots& slots);
    void record(std::function<void()> emit_adjoint);
    void unwind(std::size_t mark);
    /// Runs `body` without leaving notes.
    template <class Body>
    auto quietly(const Body& body) {
        const bool was_recording = std::exchange(recording_, false);
        auto result = body();
        recording_ = was_recording;
        return result;
    }

    void emit_product(const Matrix& matrix, Slot in, Slot out, Slot addend,
                      kernels::Activation rectifier, bool resumes = false);
    void emit_outer_product(const Matrix& matrix, Slot in, Slot g_out);
    void emit_conversion(int count, Slot in, Slot out, bool widen, bool accumulate);
    void emit_gather(const Slots& slots, Slot run);
    void emit_scatter(const Slots& slots, Slot run);
    void emit_pointwise(kernels::Code code, kernels::Activation activation, int count, Slot in,
                        Slot out, Slot g_in = {}, Slot g_out = {}, Slot slope = {},
                        Slot g_slope = {});
    void emit_multiply(int count, Slot a, Slot b, Slot addend, Slot out);
    void emit_bijection(const Application& application, Slot parameters, Slot work, Slot ladj,
                        Slot g_in = {}, Slot g_out = {});

    kernels::Tiling tiling_;
    bool mixed_;
    bool narrow_ = false;
    bool once_ = false;
    Gradients gradients_;
    bool recording_;
    bool replaying_ = false;  ///< inside the second emission of a checkpoint
    Assembler assembler_;
    std::vector<std::function<void()>> notes_;
    std::map<int, int> adjoints_;     ///< by buffer
    std::map<int, Slot> transposes_;  ///< by buffer
};

}  // namespace flowgpu::compiler
