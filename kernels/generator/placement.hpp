#pragma once

#include <array>
#include <set>

#include "kernels/generator/buffers.hpp"
#include "kernels/generator/listing.hpp"
#include "kernels/generator/loops.hpp"

namespace flowgpu::kernels::generator {

/// A listing whose values all have a place.
struct Placed {
    std::vector<Line> lines;  ///< one for each statement
    Tables tables;
    int slots = 0;
    int stash = 0;      ///< words of each thread
    int registers = 0;  ///< about how many a thread needs
    /// The names that the lines use, by Variable.
    std::array<std::set<std::string>, 3> names;
};

/// Gives each buffer its slots, and each variable a name or, where more than `registers` would be
/// needed, a place in the stash. Each gets the lowest that is free, so layers of one shape get the
/// same names.
Placed place(const Listing& listing, const Buffers& buffers, const Design& design, int registers);

}  // namespace flowgpu::kernels::generator
