#pragma once

// Operations on tensors, with NumPy's names and broadcasting. Each is recorded on the tape, and can
// be differentiated twice. Negative axes count from the end. Mixing devices or precisions throws
// ArgumentError, and shapes that do not fit throw ShapeError.

#include <optional>
#include <vector>

#include "flowgpu/autodiff.hpp"

#pragma GCC visibility push(default)
namespace flowgpu {

/// A tensor or a plain number, as an argument.
struct Value {
    Value(Tensor value) : tensor(std::move(value)) {}
    Value(double value) : number(value), is_number(true) {}

    Tensor tensor;
    double number = 0;
    bool is_number = false;
};

Tensor operator+(const Value& a, const Value& b);
Tensor operator-(const Value& a, const Value& b);
Tensor operator*(const Value& a, const Value& b);
Tensor operator/(const Value& a, const Value& b);
Tensor operator-(const Tensor& x);
Tensor pow(const Tensor& base, const Value& exponent);
Tensor maximum(const Value& a, const Value& b);
Tensor minimum(const Value& a, const Value& b);
Tensor clip(const Tensor& x, const Value& low, const Value& high);

// Comparisons give 0 and 1.
Tensor operator<(const Value& a, const Value& b);
Tensor operator<=(const Value& a, const Value& b);
Tensor operator>(const Value& a, const Value& b);
Tensor operator>=(const Value& a, const Value& b);
Tensor equal(const Value& a, const Value& b);
/// `yes` where the condition is not 0, else `no`.
Tensor where(const Tensor& condition, const Value& yes, const Value& no);

Tensor exp(const Tensor& x);
Tensor expm1(const Tensor& x);
Tensor log(const Tensor& x);
Tensor log1p(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor square(const Tensor& x);
Tensor abs(const Tensor& x);
Tensor sign(const Tensor& x);
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor sigmoid(const Tensor& x);

Tensor relu(const Tensor& x);
Tensor leaky_relu(const Tensor& x);
Tensor elu(const Tensor& x);
Tensor gelu(const Tensor& x);
Tensor silu(const Tensor& x);
Tensor softplus(const Tensor& x);

/// As NumPy's: leading axes broadcast, and a vector counts as one row of a, or one column of b.
Tensor matmul(const Tensor& a, const Tensor& b);

// Reductions. Without an axis, over everything. Sums are taken in float64, in a fixed order.
Tensor sum(const Tensor& x, std::optional<int> axis = {}, bool keep_axis = false);
Tensor mean(const Tensor& x, std::optional<int> axis = {}, bool keep_axis = false);
Tensor max(const Tensor& x, std::optional<int> axis = {}, bool keep_axis = false);
Tensor min(const Tensor& x, std::optional<int> axis = {}, bool keep_axis = false);
Tensor logsumexp(const Tensor& x, std::optional<int> axis = {}, bool keep_axis = false);
Tensor softmax(const Tensor& x, int axis = -1);
Tensor log_softmax(const Tensor& x, int axis = -1);
/// Sums over the axes along which `shape` broadcasts to that of x.
Tensor sum_to(const Tensor& x, const Shape& shape);

// These are views where the strides allow it.
/// One extent may be -1, for whatever is left.
Tensor reshape(const Tensor& x, const Shape& shape);
Tensor expand_dims(const Tensor& x, int axis);
Tensor squeeze(const Tensor& x, int axis);
Tensor transpose(const Tensor& x, int first = -2, int second = -1);
Tensor broadcast_to(const Tensor& x, const Shape& shape);
/// Positions begin, begin + step, ... before end. Negative positions count from the end.
Tensor slice(const Tensor& x, int axis, std::int64_t begin, std::int64_t end,
             std::int64_t step = 1);

/// The listed positions along an axis.
Tensor take(const Tensor& x, int axis, const std::vector<std::int64_t>& positions);
/// NumPy's take_along_axis. `index` holds whole numbers, and has the shape of x but for `axis`.
/// It waits for the device, to check them.
Tensor gather(const Tensor& x, int axis, const Tensor& index);
Tensor concatenate(const std::vector<Tensor>& tensors, int axis = -1);
Tensor stack(const std::vector<Tensor>& tensors, int axis = -1);

Tensor full_like(const Tensor& like, double value);
inline Tensor zeros_like(const Tensor& like) { return full_like(like, 0); }
inline Tensor ones_like(const Tensor& like) { return full_like(like, 1); }
Tensor linspace(double first, double last, std::int64_t count, DType dtype = DType::float32,
                Device device = {});
Tensor eye(std::int64_t side, DType dtype = DType::float32, Device device = {});
/// Standard normal numbers, and uniform ones in (0, 1). A seed gives the same on every device.
Tensor randn(const Shape& shape, std::uint64_t seed, DType dtype = DType::float32,
             Device device = {});
Tensor rand(const Shape& shape, std::uint64_t seed, DType dtype = DType::float32,
            Device device = {});

}  // namespace flowgpu
#pragma GCC visibility pop
