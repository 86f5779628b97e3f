#pragma once

#include <algorithm>
#include <map>

#include "kernels/generator/buffers.hpp"
#include "kernels/generator/listing.hpp"

namespace flowgpu::kernels::generator {

/// Some of the 8 units from slot `first` on. In a buffer that stays in threads, `first` is a
/// multiple of 8 from the buffer's start.
struct Units {
    int first;
    int begin = 0, end = 8;

    /// Those of a run of `count` slots that lie `skip` or more after the run's start.
    static Units of_run(int run, int count, int skip) {
        return {run + skip, std::clamp(-skip, 0, 8), std::clamp(count - skip, 0, 8)};
    }
    [[nodiscard]] bool whole() const { return begin == 0 && end == 8; }
    [[nodiscard]] bool empty() const { return begin >= end; }
    /// A slot that is sure to be in the buffer.
    [[nodiscard]] int inside() const { return first + begin; }
};

/// Reads and writes buffers as Columns, wherever they live, and remembers which have been split.
class HiddenValues {
public:
    HiddenValues(const Buffers& buffers, const Design& design, Listing& listing)
        : buffers_(&buffers), design_(design), listing_(&listing) {}

    /// `type` is that of the numbers. In threads, the units outside the range come along.
    [[nodiscard]] Expression read(Units units, const char* type) const;
    /// Emits `statement`, whose code gives the new value. If that is `clean`, it is 0 outside the
    /// range.
    void write(Units units, Statement statement, bool clean = false);

    /// Emits the Halves of inputs [begin, end) of a buffer for operation `op`, unless they are up
    /// to date or unfinished, and returns their variables by block. In threads, the whole buffer is
    /// split, which frees its Columns.
    std::map<int, int> split(int buffer, int begin, int end, int op);
    /// Emits the signs of a whole buffer in threads, after which its Columns need not be kept for
    /// them.
    void keep_signs(int buffer);
    /// Like `read`, for a reader that needs only to know which numbers are above 0.
    [[nodiscard]] Expression read_signs(Units units) const;

    /// Says that a buffer in slots may have changed.
    void forget(int buffer) { halves_.erase(buffer); }
    void forget_all() { halves_.clear(); }

private:
    struct Halves {
        int variable;
        int begin, end;  ///< the inputs that it was made for
    };

    const Buffers* buffers_;
    Design design_;
    Listing* listing_;
    std::map<int, int> columns_;                   ///< variables by first slot
    std::map<int, Expression> signs_;              ///< by first slot
    std::map<int, std::map<int, Halves>> halves_;  ///< by buffer and block
};

}  // namespace flowgpu::kernels::generator
