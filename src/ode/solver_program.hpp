#pragma once

#include "src/ode/network_field.hpp"

namespace flowgpu::ode {

/// The ODE of a `continuous` layer.
struct NetworkOde {
    NetworkField field;
    SolverOptions options;
    nn::Block times;  ///< t0 and t1

    /// Writes the program of a solve from t0 to t1, or with `inverse` from t1 to t0. If the builder
    /// has gradients, it is the backward solve that belongs to that one.
    void write_program(compiler::Builder& builder, bool inverse, bool with_trace) const;
};

}  // namespace flowgpu::ode
