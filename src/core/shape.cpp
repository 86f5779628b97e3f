#include "flowgpu/shape.hpp"

#include <ostream>

#include "flowgpu/error.hpp"
#include "kernels/message.hpp"

namespace flowgpu {

std::int64_t Shape::size() const {
    constexpr std::int64_t largest = std::int64_t{1} << 56U;  // leaves room to count bytes
    std::int64_t product = 1;
    for (const std::int64_t extent : *this) {
        if (extent < 0) throw ShapeError(message("the shape ", *this, " has a negative extent"));
        if (__builtin_mul_overflow(product, extent, &product) || product > largest) {
            throw ShapeError(message("the shape ", *this, " has too many elements"));
        }
    }
    return product;
}

void Shape::push_back(std::int64_t extent) {
    if (rank_ == max_rank)
        throw ShapeError(message("a tensor can have at most ", max_rank, " axes"));
    extents_[rank_++] = extent;
}

Shape Shape::append(std::int64_t extent) const {
    Shape longer = *this;
    longer.push_back(extent);
    return longer;
}

std::ostream& operator<<(std::ostream& stream, const Shape& shape) {
    stream << '(';
    for (int axis = 0; axis < shape.rank(); ++axis)
        stream << (axis == 0 ? "" : ", ") << shape[axis];
    return stream << ')';
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
    Shape common = a.rank() >= b.rank() ? a : b;
    for (int axis = -std::min(a.rank(), b.rank()); axis < 0; ++axis) {
        if (a[axis] != b[axis] && a[axis] != 1 && b[axis] != 1) {
            throw ShapeError(message("the shapes ", a, " and ", b, " do not broadcast"));
        }
        common[axis] = a[axis] == 1 ? b[axis] : a[axis];
    }
    return common;
}

}  // namespace flowgpu
