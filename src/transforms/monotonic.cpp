#include "flowgpu/structures.hpp"
#include "src/autodiff/recording.hpp"
#include "src/transforms/univariate.hpp"

namespace flowgpu {

Mapped MonotonicTransform::value_and_slope(const Tensor& x) const {
    const bool wanted = GradMode::enabled();
    const GradMode recording(true);
    // Each result needs an x of its own, where the function's parameters broadcast x further.
    const auto own = [&](const Shape& shape) {
        return wanted && x.requires_grad() ? broadcast_to(x, shape).clone()
                                           : broadcast_to(x, shape).with_grad();
    };
    Tensor at = own(x.shape());
    Tensor value = function_(at);
    if (value.shape() != at.shape()) value = function_(at = own(value.shape()));
    const Tensor slope = grad(value, at, {.create_graph = wanted});
    return {wanted ? value : value.detach(), slope};
}

Mapped MonotonicTransform::call_and_ladj(const Tensor& x) const {
    const Mapped at = value_and_slope(x);
    return {at.value, broadcast_to(log(at.ladj), at.value.shape())};
}

Mapped MonotonicTransform::inv_and_ladj(const Tensor& y) const {
    Tensor root;
    Tensor slope;
    {
        const NoGrad no_grad;
        const Tensor target =
            broadcast_to(y, broadcast_shapes(y.shape(), call(zeros_like(y)).shape())).contiguous();
        const Tensor state = Tensor::empty({kernels::RootSearch<double>::size, target.size()},
                                           y.dtype(), y.device());
        detail::perform(kernels::RootRound{state.mutable_bytes(), target.bytes(), nullptr, nullptr,
                                           target.size()},
                        state);
        root = reshape(slice(state, 0, 1, 2), target.shape());
        do {
            const Mapped at = value_and_slope(root.clone());
            slope = at.ladj.contiguous();
            detail::perform(
                kernels::RootRound{state.mutable_bytes(), target.bytes(),
                                   at.value.contiguous().bytes(), slope.bytes(), target.size()},
                state);
        } while (target.size() > 0 && min(slice(state, 0, 0, 1)).item() == 0);
    }
    // By the implicit function theorem, the root moves by the change in y - f, over the slope.
    if (GradMode::enabled()) {
        root = record(
            {root}, {y - call(root)},
            [slope](const Pullback& pull) { return std::vector{pull.cotangents[0] / slope}; },
            "the inverse of a monotonic function")[0];
    }
    return {root, -log(value_and_slope(root).ladj)};
}

UnconstrainedMonotonicTransform::UnconstrainedMonotonicTransform(const ScalarFunction& integrand,
                                                                 int nodes)
    : MonotonicTransform([integrand, rule = transforms::gauss_legendre(std::clamp(nodes, 1, 1024))](
                             const Tensor& x) {
          const Tensor end = x.detach();
          Tensor mean = integrand(end * rule[0]) * rule[1];
          for (std::size_t i = 2; i < rule.size(); i += 2)
              mean = detail::multiply_add(integrand(end * rule[i]), rule[i + 1], mean);
          // The derivative by x is the integrand itself, and not that of the rule.
          Tensor integral = end * mean;
          if (!detail::is_recorded(x)) return integral;
          return integral + record(
                                {zeros_like(integral)}, {x},
                                [slope = integrand(x)](const Pullback& pull) {
                                    return std::vector{
                                        sum_to(pull.cotangents[0] * slope, pull.inputs[0].shape())};
                                },
                                "an integrated function")[0];
      }),
      integrand_(integrand) {
    if (nodes < 1 || nodes > 1024)
        throw ArgumentError(message("the rule must have from 1 to 1024 nodes, not ", nodes));
}

}  // namespace flowgpu
