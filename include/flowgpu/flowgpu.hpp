#pragma once

// The whole C++ interface.

#include "flowgpu/arrays.hpp"
#include "flowgpu/bijections.hpp"
#include "flowgpu/error.hpp"
#include "flowgpu/flow.hpp"
#include "flowgpu/kernels.hpp"
#include "flowgpu/losses.hpp"
#include "flowgpu/ode.hpp"
#include "flowgpu/ops.hpp"
#include "flowgpu/optimizer.hpp"
#include "flowgpu/train.hpp"
