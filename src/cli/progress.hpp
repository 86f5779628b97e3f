#pragma once

#include <chrono>
#include <string>

namespace flowgpu::cli {

/// A bar with the time left, on standard error if that is a terminal. Short jobs show nothing.
class ProgressBar {
public:
    explicit ProgressBar(bool wanted = true);
    ~ProgressBar();
    ProgressBar(const ProgressBar&) = delete;
    ProgressBar& operator=(const ProgressBar&) = delete;

    /// `fraction` runs from 0, or from where a resumed job starts, to 1.
    void update(double fraction, const std::string& note);

private:
    using Clock = std::chrono::steady_clock;

    bool enabled_;
    bool shown_ = false;
    double first_fraction_ = -1;
    Clock::time_point start_ = Clock::now();
    Clock::time_point last_ = start_;
};

}  // namespace flowgpu::cli
