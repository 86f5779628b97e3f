#pragma once

#include "flowgpu/tensor.hpp"

namespace flowgpu {

/// The result of a map, and the log of the absolute determinant of its Jacobian.
struct Mapped {
    Tensor value;
    Tensor ladj;
};

/// An invertible map y = f(x).
class Transform {
public:
    virtual ~Transform() = default;

    /// y and log |det dy/dx|.
    [[nodiscard]] virtual Mapped call_and_ladj(const Tensor& x) const = 0;
    /// x and log |det dx/dy|.
    [[nodiscard]] virtual Mapped inv_and_ladj(const Tensor& y) const = 0;

    Tensor operator()(const Tensor& x) const { return call_and_ladj(x).value; }
    [[nodiscard]] Tensor inv(const Tensor& y) const { return inv_and_ladj(y).value; }
};

}  // namespace flowgpu
