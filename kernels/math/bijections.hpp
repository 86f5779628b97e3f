#pragma once

#include "kernels/math/affine.hpp"
#include "kernels/math/bases.hpp"
#include "kernels/math/bernstein.hpp"
#include "kernels/math/bounds.hpp"
#include "kernels/math/computed.hpp"
#include "kernels/math/fixed_maps.hpp"
#include "kernels/math/gaussianization.hpp"
#include "kernels/math/margins.hpp"
#include "kernels/math/signed_power.hpp"
#include "kernels/math/spline.hpp"
#include "kernels/math/sum_of_squares.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

template <int Index, class First, class... Rest>
struct Pick : Pick<Index - 1, Rest...> {};
template <class First, class... Rest>
struct Pick<0, First, Rest...> {
    using Type = First;
};

template <class... Members>
struct TypeList {
    template <int Index>
    using At = typename Pick<Index, Members...>::Type;

    /// The position of T in the list.
    template <class T>
    static constexpr int index_of() {
        int index = 0;
        static_cast<void>(((std::same_as<T, Members> || (++index, false)) || ...));
        return index;
    }

    /// Calls `function(T{})` with the type at `index`.
    template <class Function>
    FLOWGPU_INLINE static void visit(int index, Function function) {
        int position = 0;
        static_cast<void>(((index == position++ && (function(Members{}), true)) || ...));
    }
};

/// Every fused bijection. `Settings::kind` is a position in this list.
using Bijections = TypeList<Spline, MonotonicAffine, Additive, Affine, NormalBase, UniformBase,
                            SignedPower, SumOfSquares, Bernstein, BoundedBernstein, Gaussianization,
                            Computed, Softclip, CircularShift, Sin, Cos, Tanh, Exp, Sigmoid,
                            Softplus, JohnsonMargin, Rounding, BothBounds, OneBound>;

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
