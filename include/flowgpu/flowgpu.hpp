#pragma once

// The whole C++ interface.

#include "flowgpu/arrays.hpp"
#include "flowgpu/bijections.hpp"
#include "flowgpu/error.hpp"
#include "flowgpu/flow.hpp"
