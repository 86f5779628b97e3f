#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <span>

#pragma GCC visibility push(default)
namespace flowgpu {

/// The extents, or the strides, of a tensor's axes. It never allocates.
class Shape {
public:
    static constexpr int max_rank = 6;

    Shape() = default;
    Shape(std::initializer_list<std::int64_t> extents) : Shape(std::span(extents)) {}
    explicit Shape(std::span<const std::int64_t> extents) {
        for (const std::int64_t extent : extents) push_back(extent);
    }

    [[nodiscard]] int rank() const { return rank_; }
    /// The product of the extents. Throws ShapeError if one is negative or the product overflows.
    [[nodiscard]] std::int64_t size() const;

    /// Negative axes count from the end.
    std::int64_t& operator[](int axis) { return extents_[axis < 0 ? axis + rank_ : axis]; }
    std::int64_t operator[](int axis) const { return extents_[axis < 0 ? axis + rank_ : axis]; }

    [[nodiscard]] const std::int64_t* begin() const { return extents_.data(); }
    [[nodiscard]] const std::int64_t* end() const { return extents_.data() + rank_; }

    /// Throws ShapeError past `max_rank`.
    void push_back(std::int64_t extent);
    /// The first `count` axes.
    [[nodiscard]] Shape first(int count) const { return Shape(std::span(begin(), count)); }
    /// This shape with one more axis at the end.
    [[nodiscard]] Shape append(std::int64_t extent) const;

    friend bool operator==(const Shape& a, const Shape& b) { return std::ranges::equal(a, b); }

private:
    std::array<std::int64_t, max_rank> extents_{};
    int rank_ = 0;
};

/// Prints "(2, 3)".
std::ostream& operator<<(std::ostream& stream, const Shape& shape);

/// The common shape by NumPy's rules. Throws ShapeError if there is none.
Shape broadcast_shapes(const Shape& a, const Shape& b);

}  // namespace flowgpu
#pragma GCC visibility pop
