#pragma once

#include "flowgpu/ode.hpp"
#include "src/nn/linearized.hpp"

namespace flowgpu::ode {

using compiler::Slot;

struct FieldOptions {
    int features = 0;
    int context = 0;
    int frequencies = 3;
    nn::NetworkOptions network;
    TraceOptions trace;
};

/// Zuko's vector field: an MLP of the cosines and sines of the time, of x, and of the context.
class NetworkField {
public:
    NetworkField(nn::Parameters& parameters, const std::string& name, FieldOptions options);

    struct Inputs {
        Slot time;
        compiler::Slots x, context;
        Slot probes;
        Slot projections;  ///< as project_probes left them
    };
    struct Outputs {
        Slot velocity, trace;
    };

    [[nodiscard]] const FieldOptions& options() const { return options_; }
    /// `on_velocity` is called before the operations that only the trace needs.
    [[nodiscard]] Outputs emit(compiler::Builder& builder, const Inputs& inputs, bool with_trace,
                               const std::function<void(Slot)>& on_velocity = {}) const;

    /// A probe stays the same all through a solve, and so do its products with the first and the
    /// last matrix. They take this many slots, which is 0 where they are not kept.
    [[nodiscard]] int projection_size() const;
    void project_probes(compiler::Builder& builder, Slot probes, Slot projections) const;

private:
    [[nodiscard]] Slot emit_trace(compiler::Builder& builder, const nn::Linearized* hidden,
                                  const Inputs& inputs) const;
    [[nodiscard]] nn::Matrix reads_x() const;
    void declare_closed_form(nn::Parameters& parameters, const std::string& name);

    FieldOptions options_;
    nn::Network network_;
    nn::Block frequencies_;
    nn::Block probe_weight_;
    nn::NormalizationConstants constants_;
    std::optional<nn::Matrix> closed_form_;
};

}  // namespace flowgpu::ode
