#pragma once

#include <functional>
#include <string>

#include "flowgpu/flowgpu.hpp"

namespace flowgpu::micro {

/// One call to time, and how many items it gets through: numbers, flops or bytes.
struct Work {
    std::function<void()> call;
    double items;
};

using Setup = std::function<Work(DType, const Device&)>;

/// Registers "name/device/dtype" for one core and each GPU, in both precisions.
void add(const std::string& name, const Setup& setup);

void add_bijections();
void add_ceilings();
void add_products();

/// Keeps all tensor cores busy. Its flops count the three products of 3 x TF32 as one.
Work tensor_core_ceiling(DType dtype, const Device& device);

}  // namespace flowgpu::micro
