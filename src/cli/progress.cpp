#include "src/cli/progress.hpp"

#include <unistd.h>

#include <algorithm>
#include <iomanip>
#include <iostream>
#include <tuple>

#include "kernels/message.hpp"

namespace flowgpu::cli {
namespace {

constexpr const char* clear_line = "\r\x1b[K";

std::string as_clock(double seconds) {
    const auto whole = static_cast<long>(std::min(seconds, 1e8));
    return message(std::setfill('0'), whole / 3600, ':', std::setw(2), whole / 60 % 60, ':',
                   std::setw(2), whole % 60);
}

}  // namespace

ProgressBar::ProgressBar(bool wanted) : enabled_(wanted && isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
    if (shown_) std::cerr << clear_line << std::flush;
}

void ProgressBar::update(double fraction, const std::string& note) {
    constexpr int width = 20;
    const Clock::time_point now = Clock::now();
    if (first_fraction_ < 0) std::tie(first_fraction_, start_) = std::pair(fraction, now);
    if (!enabled_ || now - last_ < std::chrono::milliseconds(200)) return;
    last_ = now;
    shown_ = true;
    const int filled = std::clamp(static_cast<int>(fraction * width), 0, width);
    std::string line = message(clear_line, '[', std::string(filled, '#'),
                               std::string(width - filled, '.'), "] ", note);
    if (fraction > first_fraction_) {
        const double elapsed = std::chrono::duration<double>(now - start_).count();
        line += message("  ", as_clock(elapsed * (1 - fraction) / (fraction - first_fraction_)),
                        " left");
    }
    std::cerr << line << std::flush;
}

}  // namespace flowgpu::cli
