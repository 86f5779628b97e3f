// The most flops and bytes a second that a device gives to any code.

#include <benchmark/benchmark.h>

#include "bench/micro/micro.hpp"
#include "kernels/backend.hpp"
#include "kernels/cpu/target.hpp"

namespace flowgpu::micro {
namespace {

/// Independent chains of multiply-adds, more than are ever in flight.
template <class T, int Bytes>
Work vector_ceiling() {
    using Vector [[gnu::vector_size(Bytes)]] = T;
    constexpr int chains = 14;
    constexpr int rounds = 100000;
    const auto call = [] {
        const volatile T half = 0.5;  // unknown to the compiler
        const T step = half;
        Vector sums[chains];
        for (int i = 0; i < chains; ++i) sums[i] = Vector{} + static_cast<T>(i);
        for (int round = 0; round < rounds; ++round) {
            FLOWGPU_UNROLL
            for (Vector& sum : sums) sum = sum * step + step;
        }
        Vector total{};
        FLOWGPU_UNROLL
        for (const Vector& sum : sums) total += sum;
        benchmark::DoNotOptimize(total);
    };
    return {call, 2.0 * chains * rounds * Bytes / sizeof(T)};
}

Work flop_ceiling(DType dtype, [[maybe_unused]] const Device& device) {
#ifdef FLOWGPU_WITH_CUDA
    if (device.kind() == Device::Kind::cuda) return tensor_core_ceiling(dtype, device);
#endif
    return with_type(dtype, [bytes = kernels::cpu_target().vector_bytes]<class T>() {
        if (bytes == 64) return vector_ceiling<T, 64>();
        return bytes == 32 ? vector_ceiling<T, 32>() : vector_ceiling<T, 16>();
    });
}

/// A copy that outgrows the caches. Bytes read and bytes written both count.
Work bandwidth_ceiling(DType dtype, const Device& device) {
    constexpr std::size_t bytes = std::size_t{256} << 20U;
    const Shape shape{static_cast<std::int64_t>(bytes / size_of(dtype))};
    return {
        [=, from = Tensor::zeros(shape, dtype, device), to = Tensor::zeros(shape, dtype, device)] {
            kernels::backend_of(device).copy(to.mutable_bytes(), from.bytes(), bytes, device);
        },
        2.0 * bytes};
}

}  // namespace

void add_ceilings() {
    add("ceiling/flops", flop_ceiling);
    add("ceiling/bytes", bandwidth_ceiling);
}

}  // namespace flowgpu::micro
