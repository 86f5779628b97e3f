#pragma once

// What the fuzzers do with an input. Each reader may refuse it with a flowgpu::Error. Any other
// exception is a fault, and so is a std::logic_error from a check here.

#include <array>
#include <string_view>

namespace flowgpu::fuzz {

void definition(std::string_view bytes);
void safetensors(std::string_view bytes);
void npy(std::string_view bytes);
void text(std::string_view bytes);

struct Target {
    const char* name;
    void (*run)(std::string_view);
};

inline constexpr auto targets = std::to_array<Target>(
    {{"definition", definition}, {"safetensors", safetensors}, {"npy", npy}, {"text", text}});

}  // namespace flowgpu::fuzz
