#pragma once

#include <algorithm>
#include <map>

namespace flowgpu::kernels {

/// Hands out runs of numbered places, always the lowest that is free.
class FirstFit {
public:
    int take(int size) {
        int start = 0;
        for (const auto& [begin, end] : taken_) {
            if (start + size <= begin) break;
            start = end;
        }
        taken_[start] = start + size;
        peak_ = std::max(peak_, start + size);
        return start;
    }

    void release(int start) { taken_.erase(start); }

    /// How many places have been needed.
    [[nodiscard]] int peak() const { return peak_; }

private:
    std::map<int, int> taken_;  ///< the end of each run, by its start
    int peak_ = 0;
};

}  // namespace flowgpu::kernels
