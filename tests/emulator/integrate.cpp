// The example of an exported header, on the emulator.

#include <emulated_ptx.hpp>

// The header's code is in a namespace of its own, where it must find the twins too.
namespace peak::detail::flowgpu::kernels {
namespace ptx = ::flowgpu::kernels::ptx;  // NOLINT(misc-unused-alias-decls)
}

#include "docs/examples/linking/integrate.cu"  // NOLINT(bugprone-suspicious-include)
