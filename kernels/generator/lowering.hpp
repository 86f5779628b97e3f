#pragma once

#include "kernels/generator/buffers.hpp"
#include "kernels/generator/listing.hpp"
#include "kernels/generator/stream.hpp"

namespace flowgpu::kernels::generator {

struct Lowered {
    Listing listing;
    Stream stream;
};

/// Turns each operation of a program into statements.
Lowered lower(const Program& program, const Buffers& buffers, const Design& design);

}  // namespace flowgpu::kernels::generator
