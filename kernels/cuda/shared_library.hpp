#pragma once

#include <dlfcn.h>

#include <string>

#include "kernels/message.hpp"

namespace flowgpu::kernels::cuda {

/// A function of one of CUDA's libraries. They are opened on first use, since they are large and
/// may be absent, and are looked for where the loader looks and then in the toolkit of the build.
/// `need` starts the message of an error.
template <class ErrorType>
void* library_function(const char* need, const std::string& file, const char* name) {
    void* handle = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr)
        handle = dlopen((FLOWGPU_CUDA_LIBRARY_DIR "/" + file).c_str(), RTLD_NOW | RTLD_LOCAL);
    void* const function = handle == nullptr ? nullptr : dlsym(handle, name);
    if (function == nullptr) throw ErrorType(message(need, ": ", dlerror()));
    return function;
}

}  // namespace flowgpu::kernels::cuda
