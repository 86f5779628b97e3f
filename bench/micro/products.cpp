// The tile's matrix product, in flops: many square layers in a row, so that loads do not count.

#include <cmath>

#include "bench/micro/micro.hpp"
#include "kernels/message.hpp"
#include "src/compiler/compile.hpp"

namespace flowgpu::micro {
namespace {

constexpr int layers = 16;

Work products(int width, std::int64_t rows, DType dtype, const Device& device) {
    const kernels::Backend& backend = kernels::backend_of(device);
    const kernels::Usage usage{.dtype = dtype, .few_rows = rows <= backend.few_rows(false, device)};
    const compiler::Matrix matrix{
        width, width, [=](int out, int in) { return out * width + in; }, {}};
    const auto write = [&](compiler::Builder& builder) {
        compiler::Slot values = builder.load(kernels::port::in, width).front();
        for (int layer = 0; layer < layers; ++layer) {
            const compiler::Slot next = builder.allocate(width);
            builder.product(matrix, values, next);
            values = next;
        }
        builder.store(kernels::port::out, {values});
    };
    const std::shared_ptr<kernels::Executable> executable = backend.load(
        compiler::compile(usage, compiler::Gradients::none, device, write), usage, device);
    const Tensor weights = randn({width, width}, 0, dtype, device) / std::sqrt(width);
    const Tensor zero = Tensor::zeros({1}, dtype, device);
    executable->pack({weights.mutable_bytes(), zero.mutable_bytes()}, device);

    return {[=, x = randn({width}, 1, dtype, device), y = Tensor::empty({rows}, dtype, device)] {
                kernels::Launch launch{.rows = rows};
                launch.arrays[kernels::port::in] = {x.mutable_bytes(), 0};
                launch.arrays[kernels::port::out] = {y.mutable_bytes(), 1};
                executable->run(launch, device);
            },
            2.0 * layers * width * width * static_cast<double>(rows)};
}

}  // namespace

void add_products() {
    for (const int width : {16, 32, 64, 128, 256, 1024}) {
        for (const bool many : {false, true}) {
            add(message("product/", width, many ? "/batch" : "/one_row"),
                [=](DType dtype, const Device& device) {
                    const int batch = device.kind() == Device::Kind::cpu ? 512 : 1 << 17;
                    return products(width, many ? batch : 1, dtype, device);
                });
        }
    }
}

}  // namespace flowgpu::micro
