// Train a conditional spline flow, save it, and use it.

#include <flowgpu/flowgpu.hpp>
#include <iostream>

using namespace flowgpu;

int main() {
    const Device device = Device::best();
    const Tensor context = randn({8000, 1}, 1, DType::float32, device);
    const Tensor x =
        concatenate({context, square(context)}) + 0.1 * randn({8000, 2}, 2, DType::float32, device);

    Flow flow = Flow::from_json(R"({"type": "NSF", "features": 2, "context": 1})", {device});
    const TrainReport report = fit(flow, {x, context}, {.epochs = 10});
    flow.save("quickstart.safetensors");

    const Flow loaded = Flow::load("quickstart.safetensors", {device});
    const Tensor one = Tensor::full({1}, 1, DType::float32, device);
    const Samples draws = loaded.sample_and_log_prob(1000, one, /*seed=*/7);
    const double error = mean(abs(draws.x - 1)).item();
    std::cout << "validation loss " << report.best_loss << "; draws lie " << error
              << " from (1, 1)\n";
    return error < 0.2 ? 0 : 1;
}
