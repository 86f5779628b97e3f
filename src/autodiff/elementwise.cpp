#include <array>

#include "src/autodiff/recording.hpp"

namespace flowgpu {
namespace {

using detail::record_unary;
using kernels::Activation;
using kernels::Function;

/// Off the tape.
Tensor compute(Function function, const Value& a, const Value& b = 0.0, const Value& c = 0.0,
               Activation activation = Activation::none) {
    const Tensor* like = nullptr;
    Shape shape;
    for (const Value* value : {&a, &b, &c}) {
        if (value->is_number) continue;
        shape = broadcast_shapes(shape, value->tensor.shape());
        if (like == nullptr) like = &value->tensor;
    }
    if (like == nullptr) throw ArgumentError("at least one operand must be a tensor");
    const auto input = [](const Value& value) {
        return value.is_number ? detail::MapInput(value.number) : detail::MapInput(value.tensor);
    };
    Tensor out = Tensor::empty(shape, like->dtype(), like->device());
    detail::map_into(out, function, input(a), input(b), input(c), activation);
    return out;
}

using Operands = std::array<Value, 3>;
/// The gradient by operand `which`, before it is summed over the axes that were broadcast.
using Rule = Tensor (*)(int which, const Tensor& g, const Operands& operands);

Tensor apply(Function function, Rule rule, const Value& a, const Value& b, const Value& c = 0.0) {
    Tensor out = compute(function, a, b, c);
    if (!detail::is_recorded(a.tensor) && !detail::is_recorded(b.tensor) &&
        !detail::is_recorded(c.tensor))
        return out;
    return record(
        {std::move(out)}, {a.tensor, b.tensor, c.tensor},
        [rule, numbers = std::array{a.number, b.number, c.number}](const Pullback& pull) {
            const auto operand = [&](int i) {
                return pull.inputs[i].defined() ? Value(pull.inputs[i]) : Value(numbers[i]);
            };
            const Operands operands{operand(0), operand(1), operand(2)};
            std::vector<Tensor> gradients(3);
            for (int i = 0; i < 3; ++i) {
                if (pull.needed[i])
                    gradients[i] =
                        sum_to(rule(i, pull.cotangents[0], operands), pull.inputs[i].shape());
            }
            return gradients;
        })[0];
}

Tensor unary(Function function, const Tensor& x, Tensor (*rule)(const Tensor& g, const Tensor& x)) {
    return record_unary(compute(function, x), x, rule);
}

Tensor pass_on(int /*which*/, const Tensor& g, const Operands& /*operands*/) { return g; }

Tensor activation_slope(Activation activation, const Tensor& x) {
    return record_unary(
        compute(Function::activation_slope, x, 0.0, 0.0, activation), x,
        [activation](const Tensor& g, const Tensor& in) {
            return g *
                   record_unary(compute(Function::activation_curvature, in, 0.0, 0.0, activation),
                                in, [](const Tensor&, const Tensor&) -> Tensor {
                                    throw ArgumentError(
                                        "an activation cannot be differentiated three times");
                                });
        });
}

}  // namespace

Tensor operator+(const Value& a, const Value& b) { return apply(Function::add, pass_on, a, b); }

Tensor operator-(const Value& a, const Value& b) {
    return apply(
        Function::subtract,
        [](int which, const Tensor& g, const Operands&) { return which == 0 ? g : -g; }, a, b);
}

Tensor operator*(const Value& a, const Value& b) {
    return apply(
        Function::multiply,
        [](int which, const Tensor& g, const Operands& x) { return g * x[1 - which]; }, a, b);
}

Tensor operator/(const Value& a, const Value& b) {
    return apply(
        Function::divide,
        [](int which, const Tensor& g, const Operands& x) {
            return which == 0 ? g / x[1] : -(g / x[1]) * (x[0] / x[1]);
        },
        a, b);
}

Tensor operator-(const Tensor& x) { return x * -1.0; }

Tensor pow(const Tensor& base, const Value& exponent) {
    const Rule rule = [](int which, const Tensor& g, const Operands& x) {
        const Tensor& a = x[0].tensor;
        if (which == 1) return g * pow(a, x[1]) * log(where(equal(a, 0), 1, a));
        if (x[1].is_number)
            return x[1].number == 0 ? g * 0 : g * x[1].number * pow(a, x[1].number - 1);
        return g * x[1] * pow(a, where(equal(x[1], 0), 1, x[1] - 1));
    };
    return apply(Function::power, rule, base, exponent);
}

// At a tie the gradient goes to the first operand.
Tensor maximum(const Value& a, const Value& b) {
    return apply(
        Function::maximum,
        [](int which, const Tensor& g, const Operands& x) {
            return where(which == 0 ? x[0] >= x[1] : x[0] < x[1], g, 0);
        },
        a, b);
}

Tensor minimum(const Value& a, const Value& b) {
    return apply(
        Function::minimum,
        [](int which, const Tensor& g, const Operands& x) {
            return where(which == 0 ? x[0] <= x[1] : x[0] > x[1], g, 0);
        },
        a, b);
}

Tensor clip(const Tensor& x, const Value& low, const Value& high) {
    return minimum(maximum(x, low), high);
}

Tensor operator<(const Value& a, const Value& b) { return compute(Function::less, a, b); }
Tensor operator<=(const Value& a, const Value& b) { return compute(Function::less_equal, a, b); }
Tensor operator>(const Value& a, const Value& b) { return b < a; }
Tensor operator>=(const Value& a, const Value& b) { return b <= a; }
Tensor equal(const Value& a, const Value& b) { return compute(Function::equal, a, b); }

Tensor where(const Tensor& condition, const Value& yes, const Value& no) {
    const Rule rule = [](int which, const Tensor& g, const Operands& x) {
        return which == 1 ? where(x[0].tensor, g, 0) : where(x[0].tensor, 0, g);
    };
    return apply(Function::where, rule, condition.detach(), yes, no);
}

Tensor exp(const Tensor& x) {
    return unary(Function::exp, x, [](const Tensor& g, const Tensor& in) { return g * exp(in); });
}
Tensor expm1(const Tensor& x) {
    return unary(Function::expm1, x, [](const Tensor& g, const Tensor& in) { return g * exp(in); });
}
Tensor log(const Tensor& x) {
    return unary(Function::log, x, [](const Tensor& g, const Tensor& in) { return g / in; });
}
Tensor log1p(const Tensor& x) {
    return unary(Function::log1p, x,
                 [](const Tensor& g, const Tensor& in) { return g / (in + 1); });
}
Tensor sqrt(const Tensor& x) {
    return unary(Function::sqrt, x,
                 [](const Tensor& g, const Tensor& in) { return g * 0.5 / sqrt(in); });
}
Tensor square(const Tensor& x) { return x * x; }
Tensor abs(const Tensor& x) {
    return unary(Function::abs, x, [](const Tensor& g, const Tensor& in) { return g * sign(in); });
}
Tensor sign(const Tensor& x) { return compute(Function::sign, x); }
Tensor sin(const Tensor& x) {
    return unary(Function::sin, x, [](const Tensor& g, const Tensor& in) { return g * cos(in); });
}
Tensor cos(const Tensor& x) {
    return unary(Function::cos, x, [](const Tensor& g, const Tensor& in) { return -g * sin(in); });
}

Tensor tanh(const Tensor& x) {
    return unary(Function::tanh, x, [](const Tensor& g, const Tensor& in) {
        return g * activation_slope(Activation::tanh, in);
    });
}

Tensor sigmoid(const Tensor& x) {
    return unary(Function::sigmoid, x,
                 [](const Tensor& g, const Tensor& in) { return g * sigmoid(in) * sigmoid(-in); });
}

Tensor relu(const Tensor& x) { return detail::activate(Activation::relu, x); }
Tensor leaky_relu(const Tensor& x) { return detail::activate(Activation::leaky_relu, x); }
Tensor elu(const Tensor& x) { return detail::activate(Activation::elu, x); }
Tensor gelu(const Tensor& x) { return detail::activate(Activation::gelu, x); }
Tensor silu(const Tensor& x) { return detail::activate(Activation::silu, x); }
Tensor softplus(const Tensor& x) { return detail::activate(Activation::softplus, x); }

Tensor detail::activate(Activation activation, const Tensor& x) {
    if (activation == Activation::none) return x;
    return record_unary(compute(Function::activation, x, 0.0, 0.0, activation), x,
                        [activation](const Tensor& g, const Tensor& in) {
                            return g * activation_slope(activation, in);
                        });
}

Tensor detail::add_log_densities(const Tensor& a, const Tensor& b) {
    return apply(Function::add_log_densities, pass_on, a, b);
}

Tensor detail::multiply_add(const Value& a, const Value& b, const Value& c) {
    return apply(
        Function::multiply_add,
        [](int which, const Tensor& g, const Operands& x) {
            return which == 2 ? g : g * x[1 - which];
        },
        a, b, c);
}

}  // namespace flowgpu
