#pragma once

#include "kernels/generator/hidden_values.hpp"
#include "kernels/generator/stream.hpp"

namespace flowgpu::kernels::generator {

/// What the writing of one program shares.
struct Writing {
    const Program& program;
    const Buffers& buffers;
    Design design;
    Listing& listing;
    HiddenValues& values;
    StreamWriter& stream;
};

/// Emits the product that is operation `index`, and adds its weights to the stream.
void write_product(const Writing& writing, int index);

}  // namespace flowgpu::kernels::generator
