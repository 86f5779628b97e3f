#pragma once

// The two ways in which a generated kernel reads its stream of weights.

#include "kernels/cuda/ptx.cuh"
#include "kernels/warp/packing.hpp"

namespace flowgpu::kernels::cuda {

/// Each warp reads for itself, through the caches.
struct DirectWeights {
    /// The thread's word of a fragment, and of a head, that is at position 0. Generated code adds
    /// constants to these, which costs no instruction.
    const Word* fragments;
    const Word* heads;

    FLOWGPU_DEVICE DirectWeights(const Word* start, unsigned lane)
        : fragments(start + lane), heads(start + lane % 4) {}

    FLOWGPU_DEVICE void finish() const {}
};

/// The block's warps share a ring in shared memory, so a weight leaves the second cache once for
/// all of them. Two stages are on their way while one is read, and positions count from its start.
/// The stream comes round again for each tile. Its stage k starts at word `starts[k]`, and the
/// first `Copiers` threads copy it.
template <int Stages, int Copiers>
class RingWeights : public DirectWeights {
public:
    FLOWGPU_DEVICE RingWeights(const Word* stream, const std::int32_t* starts, Word* ring)
        : DirectWeights(ring, 0), stream_(stream + threadIdx.x), starts_(starts), ring_(ring) {
        FLOWGPU_UNROLL
        for (int i = 0; i < ring_stages - 1; ++i) request();
    }

    /// Moves on to the next stage. All threads of the block must call it.
    FLOWGPU_DEVICE void advance() {
        ptx::wait_for_copies<ring_stages - 2>();
        __syncthreads();  // the next stage is whole, and nobody reads the last one any more
        request();
        static_cast<DirectWeights&>(*this) = DirectWeights(ring_ + place_, threadIdx.x % 32);
    }

    FLOWGPU_DEVICE void finish() const { ptx::wait_for_copies<0>(); }

private:
    template <int First>
    FLOWGPU_DEVICE static void copy(Word* to, const Word* from, int length) {
        if (First > 0 && First % stage_granule == 0 && First >= length) return;
        ptx::start_copy<First* static_cast<int>(sizeof(Word))>(to, from);
        if constexpr (First + Copiers < stage_words) copy<First + Copiers>(to, from, length);
    }

    FLOWGPU_DEVICE void request() {
        const int start = starts_[wanted_];
        if (threadIdx.x < Copiers)
            copy<0>(ring_ + place_ + threadIdx.x, stream_ + start, starts_[wanted_ + 1] - start);
        ptx::commit_copies();
        wanted_ = wanted_ + 1 == Stages ? 0 : wanted_ + 1;
        place_ = place_ == (ring_stages - 1) * stage_words ? 0 : place_ + stage_words;
    }

    const Word* stream_;
    const std::int32_t* starts_;
    Word* ring_;
    int wanted_ = 0;  ///< the stage of the stream to ask for next
    int place_ = 0;   ///< where in the ring it will go, which is also the stage being read
};

}  // namespace flowgpu::kernels::cuda
