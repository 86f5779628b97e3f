#include <cuda.h>
#include <nvrtc.h>

#include <filesystem>
#include <vector>

#include "kernels/cuda/shared_library.hpp"
#include "kernels/cuda/toolchain.hpp"

namespace flowgpu::kernels::cuda {
namespace {

#define NVRTC(name) find<decltype(name)>(#name)

template <class Function>
Function* find(const char* name) {
    return reinterpret_cast<Function*>(library_function<NotSpecialised>(
        "NVRTC is missing", message("libnvrtc.so.", CUDA_VERSION / 1000), name));
}

/// 1209 for 12.9.
int version() {
    int major = 0;
    int minor = 0;
    NVRTC(nvrtcVersion)(&major, &minor);
    return 100 * major + minor;
}

/// Without `--fmad=false`, a row's bits would depend on which copy of a formula computed them.
std::vector<std::string> common_options() {
    std::vector<std::string> options{"--std=c++20", "--device-as-default-execution-space",
                                     "--fmad=false", "--ptxas-options=-v"};
    if (version() >= 1204) options.emplace_back("--minimal");
    if (version() >= 1209) options.emplace_back("--no-cache");  // a hit in its cache has no log
    return options;
}

}  // namespace

std::string compiler_name() {
    // NVRTC does not tell its patch level, but the size of its file does.
    Dl_info library{};
    dladdr(reinterpret_cast<void*>(NVRTC(nvrtcVersion)), &library);
    std::error_code ignored;
    std::string name = "NVRTC " + std::to_string(version()) + '.' +
                       std::to_string(std::filesystem::file_size(library.dli_fname, ignored));
    for (const std::string& option : common_options()) name += ' ' + option;
    return name;
}

Binary compile(const std::string& source, int architecture, bool lines) {
    std::vector<std::string> options = common_options();
    options.push_back("--gpu-architecture=sm_" + std::to_string(architecture));
    if (lines) options.emplace_back("--generate-line-info");
    std::vector<const char*> words;
    for (const std::string& option : options) words.push_back(option.c_str());

    nvrtcProgram program = nullptr;
    nvrtcResult status =
        NVRTC(nvrtcCreateProgram)(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr);
    const std::unique_ptr<nvrtcProgram, nvrtcResult (*)(nvrtcProgram*)> owner(
        &program, NVRTC(nvrtcDestroyProgram));
    if (status == NVRTC_SUCCESS)
        status = NVRTC(nvrtcCompileProgram)(program, static_cast<int>(words.size()), words.data());
    const auto fetch = [&](auto size_of, auto get) {
        std::size_t size = 0;
        size_of(program, &size);
        std::string bytes(size, '\0');
        if (size > 0) get(program, bytes.data());
        return bytes;
    };
    std::string log = fetch(NVRTC(nvrtcGetProgramLogSize), NVRTC(nvrtcGetProgramLog));
    std::erase(log, '\0');
    if (status != NVRTC_SUCCESS) {
        throw NotSpecialised(message("NVRTC cannot compile it for sm_", architecture, " (",
                                     NVRTC(nvrtcGetErrorString)(status),
                                     "): ", log.substr(0, 2000)));
    }
    return {fetch(NVRTC(nvrtcGetCUBINSize), NVRTC(nvrtcGetCUBIN)), log};
}

}  // namespace flowgpu::kernels::cuda
