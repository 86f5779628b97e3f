// Stands in for NVRTC and the driver: the host's compiler makes a shared library of a generated
// kernel, whose threads the emulator then runs.

#include "kernels/cuda/toolchain.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "kernels/cuda/runtime.hpp"
#include "kernels/generator/generator.hpp"
#include "kernels/message.hpp"
#include "tests/emulator/emulator.hpp"

namespace flowgpu::kernels::cuda {
namespace {

namespace fs = std::filesystem;

const std::string command = FLOWGPU_HOST_COMPILER
    " -std=c++20 -O0 -w -shared -fPIC -ffp-contract=off -fno-strict-aliasing "
    "-fvisibility-inlines-hidden"
    " -DFLOWGPU_EMULATED -DFLOWGPU_TARGET=generated -I'" FLOWGPU_SOURCE_DIR
    "' -I'" FLOWGPU_SOURCE_DIR
    "/tests/emulator/include'"
    " -include cuda_runtime.h -xc++";

std::string read(const fs::path& path) {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
}

/// A file that goes away again.
struct Temporary {
    std::string path = fs::temp_directory_path() / "flowgpu-emulated-XXXXXX";

    explicit Temporary(const std::string& bytes = "") {
        close(mkstemp(path.data()));
        std::ofstream(path, std::ios::binary) << bytes;
    }
    ~Temporary() { unlink(path.c_str()); }
    Temporary(const Temporary&) = delete;
    Temporary& operator=(const Temporary&) = delete;
};

}  // namespace

std::string compiler_name() {
    if (!emulator::controls().has_compiler)
        throw NotSpecialised("NVRTC is missing: the test has hidden it");
    std::string headers;
    for (const char* name :
         {"include/cuda_runtime.h", "include/emulated_ptx.hpp", "special_functions.hpp"})
        headers += read(fs::path(FLOWGPU_SOURCE_DIR) / "tests/emulator" / name);
    return message(command, ' ', std::hash<std::string>{}(headers));
}

Binary compile(const std::string& source, int /*architecture*/, bool /*lines*/) {
    ++emulator::compilations;
    const Temporary input(source);
    const Temporary output;
    const Temporary log;
    // NOLINTNEXTLINE(bugprone-command-processor)
    if (std::system(
            message(command, " '", input.path, "' -o '", output.path, "' 2> '", log.path, "'")
                .c_str()) != 0)
        throw NotSpecialised("the host's compiler failed: " + read(log.path).substr(0, 3000));
    return {read(output.path), ""};
}

Launcher load_kernel(const std::string& image, int shared_bytes, const Device& /*device*/) {
    void* const library = dlopen(Temporary(image).path.c_str(), RTLD_NOW | RTLD_LOCAL);
    void* const function = library == nullptr ? nullptr : dlsym(library, generator::kernel_name);
    if (function == nullptr) throw NotSpecialised(message("cannot load the kernel: ", dlerror()));
    const auto kernel = reinterpret_cast<void (*)(Launch, const Word*)>(function);
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes),
          "raise the limit on shared memory");
    return
        [kernel](const Grid& grid, const Device& device, const Launch& launch, const Word* stream) {
            ++emulator::specialised_launches;
            launch_kernel(kernel, grid, device, launch, stream);
        };
}

}  // namespace flowgpu::kernels::cuda
