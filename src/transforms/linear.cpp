#include "src/transforms/linear.hpp"

#include <algorithm>

#include "src/autodiff/recording.hpp"

namespace flowgpu::transforms {
namespace {

using compiler::Matrix;
using kernels::zero_source;

class Rotation final : public Layer {
public:
    explicit Rotation(Matrix matrix) : matrix_(std::move(matrix)) {}

    [[nodiscard]] Slots emit(Builder& builder, const State& state, bool inverse) const override {
        const Slot out = builder.allocate(matrix_.outputs);
        builder.product(inverse ? matrix_.transposed() : matrix_,
                        builder.contiguous(state.features), out);
        return compiler::run_of(out, matrix_.outputs);
    }

private:
    Matrix matrix_;
};

class Permutation final : public Layer {
public:
    explicit Permutation(std::vector<int> order) : order_(std::move(order)) {}

    [[nodiscard]] Slots emit(Builder& /*builder*/, const State& state,
                             bool inverse) const override {
        Slots result(order_.size());
        for (int i = 0; i < std::ssize(order_); ++i)
            result[inverse ? order_[i] : i] = state.features[inverse ? i : order_[i]];
        return result;
    }

private:
    std::vector<int> order_;
};

/// The name of an unconditional layer's only tensor. Zuko calls it _0 if it was passed by position.
std::string tensor_name(const Site& site, const char* name) {
    const std::string full = message(site.name, '.', name);
    site.parameters->allow_alias(full, site.name + "._0");
    return full;
}

}  // namespace

// A triangular matrix is an autoregressive layer with a linear conditioner, so substitution, the
// determinant and their gradients all come from the sweep.
LayerPointer make_lu(const Site& site) {
    const int side = site.features;
    const std::string name = tensor_name(site, "LU");
    const nn::Block lu = site.parameters->trainable(
        name, {side, side}, [&](std::int64_t i) { return i % (side + 1) == 0 ? 1 : 0; });
    const auto at = [=](int row, int column) { return lu[std::int64_t{row} * side + column]; };
    for (int i = 0; i < side; ++i) {
        if (static_cast<float>(site.parameters->value(at(i, i))) == 0) {
            throw DefinitionError(message("the tensor \"", name, "\" has 0 at position ", i,
                                          " of its diagonal, so it has no inverse"));
        }
    }
    const Matrix upper{
        side,
        side,
        [=](int row, int column) { return column > row ? at(row, column) : zero_source; },
        {}};
    const Matrix lower{
        2 * side, side,  // the shift and the scale of each feature
        [=](int output, int column) {
            return output % 2 == 0 && column < output / 2 ? at(output / 2, column) : zero_source;
        },
        [=](int output) { return output % 2 == 1 ? at(output / 2, output / 2) : zero_source; }};
    const std::vector<int> all = first_integers(side);
    return make_composition(
        {make_conditioned(Univariate::of<kernels::Additive>(), {{upper}}, all, 0, all),
         make_conditioned(Univariate::of<kernels::Affine>(), {{lower}}, all, 0, all)});
}

LayerPointer make_rotation(const Site& site) {
    const int side = site.features;
    const std::string name = tensor_name(site, "A");
    site.parameters->trainable(name, {side, side},
                               [&](std::int64_t) { return site.parameters->normal(); });
    const nn::Block matrix = site.parameters->derived(
        {name}, std::int64_t{side} * side,
        [](const std::vector<Tensor>& a) { return detail::rotation_of(a[0]); });
    return std::make_shared<Rotation>(
        Matrix{side,
               side,
               [=](int row, int column) { return matrix[std::int64_t{row} * side + column]; },
               {}});
}

LayerPointer make_permutation(const Site& site, const std::vector<int>& order) {
    const std::string name = tensor_name(site, "order");
    std::vector<int> stored;
    for (const double index : site.parameters->structure(
             name, {{site.features}, {order.begin(), order.end()}, nn::Record::Kind::integer})) {
        stored.push_back(static_cast<int>(std::clamp<double>(index, -1, site.features)));
    }
    if (!is_permutation(stored)) {
        throw DefinitionError(message("the tensor \"", name, "\" must hold each of 0 to ",
                                      site.features - 1, " once"));
    }
    return std::make_shared<Permutation>(std::move(stored));
}

bool is_permutation(const std::vector<int>& order) {
    std::vector<int> sorted = order;
    std::ranges::sort(sorted);
    return sorted == first_integers(static_cast<int>(order.size()));
}

}  // namespace flowgpu::transforms
