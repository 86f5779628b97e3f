// The commands that write a flow's CUDA code: kernels and export.

#include "flowgpu/kernels.hpp"

#include <iomanip>
#include <iostream>

#include "src/cli/commands.hpp"
#include "src/io/file.hpp"

namespace flowgpu::cli {
namespace {

void write_file(const std::filesystem::path& path, std::string_view bytes) {
    io::OutputFile file(path);
    file.write(bytes);
    file.commit();
}

/// No card is needed, so none is woken.
Arguments on_the_cpu(Arguments arguments) {
    arguments.device = "cpu";
    return arguments;
}

}  // namespace

int write_kernels(const Arguments& arguments) {
    const Flow flow = load_flow(on_the_cpu(arguments), arguments.models.front());
    const std::filesystem::path folder = arguments.output;
    std::filesystem::create_directories(folder);
    std::cout
        << "                     Rows of  Warps of  Registers  Local  Spilled  Shared memory\n"
           "                      a warp   a block              bytes   bytes   of a block\n";
    bool any = false;
    for (const auto& [name, method] : method_names) {
        if (!arguments.methods.empty() && std::ranges::count(arguments.methods, method) == 0)
            continue;
        std::cout << std::left << std::setw(20) << name << std::right << std::flush;
        try {
            const CompiledKernel kernel =
                compile_kernel(flow, method, std::stoi(arguments.architecture.substr(3)));
            write_file(folder / (name + ".cu"), kernel.source);
            write_file(folder / (name + ".cubin"), kernel.cubin);
            std::cout << std::setw(8) << kernel.rows << std::setw(10) << kernel.warps
                      << std::setw(11) << kernel.registers << std::setw(8) << kernel.local_bytes
                      << std::setw(8) << kernel.spill_bytes << std::setw(13) << kernel.shared_bytes
                      << '\n';
            any = true;
        } catch (const DeviceError& error) {
            std::cout << "  " << error.what() << '\n';
        }
    }
    if (!any) throw DeviceError("no kernel was written");
    return success;
}

int export_flow(const Arguments& arguments) {
    const Flow flow = load_trained_flow(on_the_cpu(arguments));
    for (const std::string& input : {arguments.models.front(), arguments.weights}) {
        std::error_code absent;
        if (std::filesystem::equivalent(input, arguments.output, absent))
            throw ArgumentError(arguments.output +
                                " is the model itself; give --output another file");
    }
    write_file(arguments.output, arguments.methods.empty()
                                     ? export_header(flow, arguments.space)
                                     : export_header(flow, arguments.space, arguments.methods));
    return success;
}

}  // namespace flowgpu::cli
