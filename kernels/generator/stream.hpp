#pragma once

#include <map>
#include <utility>
#include <vector>

#include "kernels/warp/packing.hpp"

namespace flowgpu::kernels::generator {

/// Where a generated kernel's weights lie, and where they come from. See warp/packing.hpp.
struct Stream {
    int words = 0;
    std::vector<Strip> strips;
    std::vector<Fragment> fragments;
    std::vector<Source> sources;
    /// For a ring: where each stage starts, and then where the last one ends.
    std::vector<std::int32_t> stages;
};

/// Lays out a stream, a product at a time. Where a stage of the ring ends depends only on the
/// products since the start of the network, so networks of one shape get the same code.
class StreamWriter {
public:
    explicit StreamWriter(bool ring) : ring_(ring) {}

    /// The words that one statement reads.
    struct Place {
        int position;       ///< in the stream
        int offset;         ///< as the kernel sees it
        bool starts_stage;  ///< the ring must advance first
    };

    /// Without a ring, products with the same `key` share their weights.
    void begin_product(const std::vector<int>& key, int words, bool starts_network) {
        breaks_ = starts_network || !fits(words);
        const auto [earlier, is_first] = known_.emplace(key, stream_.words);
        repeats_ = !ring_ && !is_first;
        next_ = repeats_ ? earlier->second : stream_.words;
    }

    Place reserve(int words) {
        const bool starts_stage = ring_ && (std::exchange(breaks_, false) || !fits(words));
        if (starts_stage) stream_.stages.push_back(next_);
        const Place place{next_, ring_ ? next_ - stream_.stages.back() : next_, starts_stage};
        next_ += words;
        stream_.words = std::max(stream_.words, next_);
        return place;
    }

    /// `head` and `sources` are as in Strip.
    void add_strip(bool wide, int head, const std::vector<Fragment>& fragments,
                   const std::vector<Source>& sources) {
        if (repeats_) return;
        stream_.strips.push_back({wide, head, static_cast<int>(stream_.sources.size()),
                                  static_cast<int>(stream_.fragments.size()),
                                  static_cast<int>(fragments.size())});
        stream_.fragments.insert(stream_.fragments.end(), fragments.begin(), fragments.end());
        stream_.sources.insert(stream_.sources.end(), sources.begin(), sources.end());
    }

    Stream finish() {
        if (ring_)
            stream_.stages.push_back(std::exchange(stream_.words, stream_.words + stage_granule));
        return std::move(stream_);
    }

private:
    [[nodiscard]] bool fits(int words) const {
        return !stream_.stages.empty() && next_ + words <= stream_.stages.back() + stage_words;
    }

    bool ring_;
    Stream stream_;
    std::map<std::vector<int>, int> known_;
    int next_ = 0;
    bool breaks_ = false;
    bool repeats_ = false;
};

}  // namespace flowgpu::kernels::generator
