// A tour of the transforms.

#include "expect.hpp"

using namespace flowgpu;

namespace {

/// A transform of your own needs three parts.
class Cube : public Transform {
public:
    [[nodiscard]] Tensor call(const Tensor& x) const override { return x * x * x; }
    [[nodiscard]] Tensor inv(const Tensor& y) const override {
        return sign(y) * pow(abs(y), 1.0 / 3);
    }
    [[nodiscard]] Tensor log_abs_det_jacobian(const Tensor& x, const Tensor& /*y*/) const override {
        return log(3 * x * x);
    }
};

void expect_invertible(const Transform& transform, const Tensor& x, const char* name) {
    const Mapped there = transform.call_and_ladj(x);
    const Mapped back = transform.inv_and_ladj(there.value);
    expect(close(back.value, x) && close(back.ladj, -there.ladj, 1e-2), name);
}

void elementwise() {
    const Tensor x = 0.5 * randn({50, 2}, 1);
    expect_invertible(Cube(), x, "a subclass");
    expect_invertible(
        MonotonicAffineTransform(Tensor::from({1, -0.5}, {2}), Tensor::from({0.5, 1}, {2})), x,
        "monotonic affine");
    expect_invertible(
        ComposedTransform{AffineTransform(0, 2), TanhTransform(), AffineTransform(0.5, 0.5)}, x,
        "a composition");
    expect_invertible(IdentityTransform(), x, "identity");
    expect_invertible(SignedPowerTransform(Tensor::full({}, std::log(2))), x,
                      "signed power, whose exponent is exp(alpha)");
    expect_invertible(SoftclipTransform(5), x, "softclip");
    expect_invertible(CircularShiftTransform(1), tanh(x), "circular shift");
    expect_invertible(MonotonicRQSTransform(randn({8}, 1), randn({8}, 2), randn({7}, 3), 5, 1e-3),
                      linspace(-4, 4, 100), "spline");
    expect_invertible(MonotonicTransform([](const Tensor& u) { return u + tanh(u); }), x,
                      "any increasing function");
    expect_invertible(
        UnconstrainedMonotonicTransform([](const Tensor& u) { return 1 + square(u); }), x,
        "any positive slope");
}

void structured() {
    const Mlp shift(2, 2, {{}});
    expect_invertible(
        CouplingTransform(
            [=](const Tensor& constant) { return AffineTransform(shift(constant), 1); },
            {true, true, false, false}),
        randn({10, 4}, 1), "coupling");

    const Tensor index = linspace(0, 4, 5);
    const Tensor earlier = (expand_dims(index, 1) < index) * randn({5, 5}, 2);
    expect_invertible(
        AutoregressiveTransform(
            [=](const Tensor& x) { return AdditiveTransform(tanh(matmul(x, earlier))); },
            /*passes=*/5),
        randn({10, 5}, 1), "autoregressive");
}

void lazy() {
    const Mlp network(5, 2 * 23, {{64}});
    const LazyTransform conditional_spline = [=](const Tensor& context) {
        const Tensor parameters = reshape(network(context), {-1, 2, 23});
        return MonotonicRQSTransform(slice(parameters, -1, 0, 8), slice(parameters, -1, 8, 16),
                                     slice(parameters, -1, 16, 23));
    };
    expect_invertible(conditional_spline(randn({32, 5}, 1)), randn({32, 2}, 2), "a lazy transform");
    expect_invertible(unconditional(ExpTransform())({}), randn({10}, 1), "an unconditional one");
}

void free_form() {
    const Mlp network(2, 2, {{64}, flowgpu::tanh});
    const FreeFormJacobianTransform transform(
        [=](const Tensor& /*t*/, const Tensor& x) { return network(x); }, 0, 1,
        {.atol = 1e-6, .rtol = 1e-5}, {.exact = true});
    const Tensor x = randn({100, 2}, 1);
    expect_invertible(transform, x, "a free-form Jacobian");
    expect(sum(abs(grad(transform.call_and_ladj(x).ladj, network.parameters()[0]))).item() > 0,
           "whose ladj has a gradient by the field's weights");
}

void linear() {
    const Tensor x = randn({100, 3}, 1);
    expect_invertible(LULinearTransform(eye(3) + 0.3 * randn({3, 3}, 2)), x, "LU");
    expect_invertible(PermutationTransform({2, 0, 1}), x, "permutation");
    const MonotonicRQSTransform spline(randn({3, 8}, 1), randn({3, 8}, 2), randn({3, 7}, 3));
    expect_invertible(ComposedTransform{spline, RotationTransform(randn({3, 3}, 4)), spline}, x,
                      "spline, rotation, spline");
}

}  // namespace

int main() {
    elementwise();
    structured();
    lazy();
    free_form();
    linear();
}
