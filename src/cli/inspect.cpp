// The commands that describe a flow or the machine: info, devices and check.

#include <iomanip>
#include <iostream>

#include "src/cli/agreement.hpp"
#include "src/cli/commands.hpp"
#include "src/compiler/self_check.hpp"

namespace flowgpu::cli {

int info(const Arguments& arguments) {
    const Flow flow = load_flow(arguments, arguments.models.front());
    prepare_side_by_side(flow, {Method::log_prob, Method::score, Method::sample});
    std::cout << flow.summary() << "definition:  " << flow.definition() << '\n';
    return success;
}

int devices(const Arguments& arguments) {
    const std::vector<Device> all = Device::all();
    const Device chosen = device_of(arguments);
    for (const Device& device : all) {
        const bool used = device.shares_memory_with(chosen);
        std::cout << std::left << std::setw(8) << device.name()
                  << (used ? chosen : device).description() << (used ? "  (selected)\n" : "\n");
    }
    try {
        Device::cuda();
    } catch (const DeviceError& error) {
        std::cout << "no GPU  (" << error.what() << ")\n";
    }
    return success;
}

int check(const Arguments& arguments) {
    constexpr int rows = 257;
    const Flow flow = load_flow(arguments, arguments.models.front());
    std::cout << flow.device().name() << ' ' << name_of(flow.dtype()) << " against cpu float64, on "
              << rows << " of the flow's own draws\n";
    std::vector<Agreement> agreements;
    try {
        agreements = compare_with_float64(flow, {flow, rows}, arguments.tf32);
    } catch (const compiler::WrongResults& error) {
        std::cout << "  " << error.what() << "  FAILED\n";
        return check_failed;
    }
    bool passed = true;
    for (const Agreement& agreement : agreements) {
        std::cout << "  " << std::left << std::setw(14) << agreement.quantity << std::scientific
                  << std::setprecision(1) << "error " << agreement.error << "  limit "
                  << agreement.tolerance << (agreement.holds() ? "  ok\n" : "  FAILED\n");
        passed = passed && agreement.holds();
    }
    return passed ? success : check_failed;
}

}  // namespace flowgpu::cli
