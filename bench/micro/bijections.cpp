// Each stand-alone bijection, in numbers mapped. Every number has parameters of its own.

#include <tuple>

#include "bench/micro/micro.hpp"
#include "kernels/message.hpp"

namespace flowgpu::micro {
namespace {

/// Makes a fresh parameter with these last axes.
using Draw = std::function<Tensor(const Shape&)>;
using Maker = std::function<AnyTransform(const Draw&)>;

Work bijection(const Maker& make, const std::string& pass, DType dtype, const Device& device) {
    const std::int64_t count = device.kind() == Device::Kind::cpu ? 1 << 14 : 1 << 22;
    std::vector<Tensor> leaves;
    const Draw draw = [&](const Shape& last) {
        Shape shape{count};
        for (const std::int64_t extent : last) shape.push_back(extent);
        return leaves.emplace_back(randn(shape, leaves.size(), dtype, device).with_grad());
    };
    const AnyTransform transform = make(draw);
    const Tensor x = leaves.emplace_back(sigmoid(randn({count}, 9, dtype, device)).with_grad());
    const Mapped y = transform.call_and_ladj(x);
    const Tensor ones = full_like(x, 1);
    std::function<void()> call = [=] { grad({y.value, y.ladj}, leaves, {{ones, ones}}); };
    if (pass != "backward") {
        call = [=, inverse = pass == "inverse"] {
            const NoGrad no_grad;
            std::ignore = inverse ? transform.inv_and_ladj(y.value) : transform.call_and_ladj(x);
        };
    }
    return {call, static_cast<double>(count)};
}

}  // namespace

void add_bijections() {
    const std::vector<std::pair<std::string, Maker>> makers{
        {"additive", [](const Draw& p) { return AdditiveTransform(p({})); }},
        {"affine", [](const Draw& p) { return MonotonicAffineTransform(p({}), p({})); }},
        {"rqs", [](const Draw& p) { return MonotonicRQSTransform(p({8}), p({8}), p({7})); }},
        {"circular_rqs",
         [](const Draw& p) { return CircularRQSTransform(p({8}), p({8}), p({7})); }},
        {"signed_power", [](const Draw& p) { return SignedPowerTransform(p({})); }},
        {"sos", [](const Draw& p) { return SOSPolynomialTransform(p({3, 5})); }},
        {"bernstein", [](const Draw& p) { return BernsteinTransform(p({17})); }},
        {"bounded_bernstein", [](const Draw& p) { return BoundedBernsteinTransform(p({17})); }},
        {"gaussianization", [](const Draw& p) { return GaussianizationTransform(p({8}), p({8})); }},
        {"softclip", [](const Draw&) { return SoftclipTransform(); }},
        {"circular_shift", [](const Draw&) { return CircularShiftTransform(); }},
        {"sin", [](const Draw&) { return SinTransform(); }},
        {"cos", [](const Draw&) { return CosTransform(); }},
        {"tanh", [](const Draw&) { return TanhTransform(); }},
        {"exp", [](const Draw&) { return ExpTransform(); }},
        {"sigmoid", [](const Draw&) { return SigmoidTransform(); }},
        {"softplus", [](const Draw&) { return SoftplusTransform(); }}};
    for (const auto& [name, make] : makers) {
        for (const std::string pass : {"forward", "inverse", "backward"}) {
            add(message("bijection/", name, '/', pass),
                [make, pass](DType dtype, const Device& device) {
                    return bijection(make, pass, dtype, device);
                });
        }
    }
}

}  // namespace flowgpu::micro
