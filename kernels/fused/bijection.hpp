#pragma once

#include "kernels/fused/tile.hpp"
#include "kernels/math/bijections.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

/// One feature's parameters and temporaries, as math/bijection.hpp describes them.
template <class LaneType>
class Parameters {
public:
    FLOWGPU_INLINE Parameters(const LaneType& lane, const Bijection& op, const double* constants)
        : lane_(lane),
          constants_(constants + op.constants),
          first_(op.parameters + lane.item * op.feature_stride),
          work_(op.work + lane.item * op.feature_stride),
          stride_(op.parameter_stride),
          prepared_(op.prepared) {}

    FLOWGPU_INLINE auto operator()(int k) const {
        if constexpr (is_own) {
            return lane_.parameter(k);
        } else {
            return lane_.load(first_ + k * stride_);
        }
    }
    [[nodiscard]] FLOWGPU_INLINE auto work(int k) const {
        if constexpr (is_own) {
            return lane_.work[k];
        } else {
            return lane_.load(work_ + k * stride_);
        }
    }

    [[nodiscard]] FLOWGPU_INLINE bool prepared() const { return prepared_; }
    [[nodiscard]] FLOWGPU_INLINE double constant(int i) const { return constants_[i]; }

    template <Lane V>
    FLOWGPU_INLINE void set_work(int k, V value) const {
        if constexpr (is_own) {
            lane_.work[k] = value;
        } else {
            lane_.store(work_ + k * stride_, value);
        }
    }

private:
    /// A lane of a specialised kernel may find its parameters itself, and keep temporaries in
    /// registers.
    static constexpr bool is_own = requires(LaneType lane) { lane.work[0]; };

    LaneType lane_;
    const double* constants_;
    int first_, work_, stride_;
    bool prepared_;
};

template <class Map, bool Inverse, Tile TileType>
FLOWGPU_STEP void apply(const TileType tile, const Bijection op) {
    tile.for_each(op.count, [&](auto lane) {
        const Parameters p(lane, op, tile.program.constants);
        const auto in = lane.load(op.in + lane.item);
        const auto out =
            Inverse ? Map::inverse(op.settings, p, in) : Map::forward(op.settings, p, in);
        lane.store(op.out + lane.item, out.value);
        if (op.ladj == none) return;
        lane.store(op.ladj + lane.item,
                   add_log_densities(lane.load(op.ladj + lane.item), out.ladj));
    });
}

/// Through the inverse x = f^-1(y), whose ladj is -l(x), the implicit function theorem gives
/// g_y = (g_x - g_l l'(x)) / f'(x), and the parameters see the cotangents -g_y and -g_l.
template <class Map, Tile TileType>
FLOWGPU_STEP void apply_backward(const TileType tile, const Bijection op) {
    using V = typename TileType::Value;
    tile.for_each(op.count, [&](auto lane) {
        const V x = lane.load((op.inverse ? op.out : op.in) + lane.item);
        Map::backward(op.settings, Parameters(lane, op, tile.program.constants), x,
                      [&](V slope, V ladj_slope) {
                          const V g_out = lane.load(op.g_out + lane.item);
                          const V g_ladj = op.ladj == none ? V(0) : lane.load(op.ladj + lane.item);
                          const V g_in = op.inverse ? (g_out - g_ladj * ladj_slope) / slope
                                                    : fma(g_out, slope, g_ladj * ladj_slope);
                          lane.store(op.g_in + lane.item, lane.load(op.g_in + lane.item) + g_in);
                          return op.inverse ? Mapped<V>{-g_in, -g_ladj} : Mapped<V>{g_out, g_ladj};
                      });
    });
}

template <Tile TileType>
FLOWGPU_STEP void root_step(const TileType tile, const RootStep op) {
    using V = typename TileType::Value;
    tile.for_each(1, [&](auto lane) {
        RootSearch<V> search{V(0)};
        if (op.value != none) {
            search.each([&](V& member, int position) { member = lane.load(op.state + position); });
            search.update(lane.load(op.y), lane.load(op.value), lane.load(op.slope));
        }
        search.each([&](V& member, int position) { lane.store(op.state + position, member); });
    });
}

template <Tile TileType>
FLOWGPU_STEP void total(const TileType tile, const Total op) {
    using V = typename TileType::Value;
    const std::int32_t* table = tile.program.tables + op.table;
    tile.for_each(1, [&](auto lane) {
        V sum(0);
        // Short sums round less than one long one.
        for (int first = 0; first < op.count; first += 8) {
            V part(0);
            for (int k = first; k < first + 8 && k < op.count; ++k)
                part = add_log_densities(part, lane.load(op.ladj + k));
            sum = add_log_densities(sum, part);
        }
        for (int k = 0; k < op.point; ++k) {
            sum = select(abs(lane.load(table[k])) == V(infinity), V(-infinity), sum);
        }
        for (int k = 0; k < op.checked; ++k) {
            sum = select(is_nan(lane.load(table[k])), V(not_a_number), sum);
        }
        lane.store(op.out, op.negate ? -sum : sum);
    });
}

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
