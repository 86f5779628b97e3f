#include <benchmark/benchmark.h>

#include "bench/micro/micro.hpp"
#include "kernels/backend.hpp"
#include "kernels/message.hpp"

namespace flowgpu::micro {

void add(const std::string& name, const Setup& setup) {
    std::vector<Device> devices = Device::all();
    devices.front() = Device::cpu(1);
    for (const Device& device : devices) {
        for (const DType dtype : {DType::float32, DType::float64}) {
            const auto run = [=](benchmark::State& state) {
                const Work work = setup(dtype, device);
                work.call();
                while (state.KeepRunning())
                    state.SetIterationTime(kernels::backend_of(device).time(work.call, device));
                state.counters["items_per_second"] = {
                    work.items, benchmark::Counter::kIsIterationInvariantRate};
            };
            const std::string title = message(name, '/', device.name(), '/', name_of(dtype));
            benchmark::RegisterBenchmark(title.c_str(), run)->UseManualTime();
        }
    }
}

}  // namespace flowgpu::micro

int main(int argc, char** argv) {
    flowgpu::micro::add_ceilings();
    flowgpu::micro::add_products();
    flowgpu::micro::add_bijections();
    benchmark::Initialize(&argc, argv);
    if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
    benchmark::RunSpecifiedBenchmarks();
}
