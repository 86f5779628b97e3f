#include <cmath>

#include "src/autodiff/recording.hpp"

namespace flowgpu {
namespace {

Tensor random_tensor(kernels::Noise noise, const Shape& shape, std::uint64_t seed, DType dtype,
                     const Device& device) {
    Tensor out = Tensor::empty(shape, dtype, device);
    detail::randomize(detail::flat_part(out, 0, {out.size()}), noise, kernels::Purpose::tensor,
                      seed);
    return out;
}

}  // namespace

void detail::randomize(const Tensor& out, kernels::Noise noise, kernels::Purpose purpose,
                       std::uint64_t seed, std::int64_t first_row, const Tensor& more_rows) {
    if (out.size() == 0) return;
    perform(kernels::Randomize{noise, purpose, out.mutable_bytes(), seed, first_row,
                               out.size() / out.shape()[0],
                               static_cast<const double*>(more_rows.bytes()), out.size()},
            out);
}

Tensor full_like(const Tensor& like, double value) {
    return Tensor::full(like.shape(), value, like.dtype(), like.device());
}

Tensor linspace(double first, double last, std::int64_t count, DType dtype, Device device) {
    std::vector<double> values(Shape{count}.size());
    for (std::int64_t i = 0; i < count; ++i)
        values[i] = std::lerp(first, last,
                              i == 0 ? 0 : static_cast<double>(i) / static_cast<double>(count - 1));
    return Tensor::from(values, {count}, dtype, device);
}

Tensor eye(std::int64_t side, DType dtype, Device device) {
    Tensor identity = Tensor::zeros({side, side}, dtype, device);
    detail::TensorAccess::restride(identity, {side}, {side + 1}).fill(1);
    return identity;
}

Tensor randn(const Shape& shape, std::uint64_t seed, DType dtype, Device device) {
    return random_tensor(kernels::Noise::normal, shape, seed, dtype, device);
}
Tensor rand(const Shape& shape, std::uint64_t seed, DType dtype, Device device) {
    return random_tensor(kernels::Noise::uniform, shape, seed, dtype, device);
}

}  // namespace flowgpu
