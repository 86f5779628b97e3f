#pragma once

#include "kernels/fused/program.hpp"
#include "kernels/generator/listing.hpp"

namespace flowgpu::kernels::generator {

/// Any operation but a product, a mark or a repeat, on slots in shared memory. It calls the code
/// that the interpreter runs, with a constant for each shape. Its tables are added to the listing.
Statement row_statement(const Program& program, const Op& op, const Design& design,
                        Listing& listing);

}  // namespace flowgpu::kernels::generator
