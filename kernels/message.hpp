#pragma once

#include <sstream>
#include <string>

namespace flowgpu {

/// Joins the parts of an error message.
template <class... Parts>
std::string message(const Parts&... parts) {
    std::ostringstream stream;
    (stream << ... << parts);
    return stream.str();
}

}  // namespace flowgpu
