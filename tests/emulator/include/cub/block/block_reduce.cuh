#pragma once

#include <cuda_runtime.h>

#include <array>
#include <limits>
#include <numeric>

namespace cub {

/// As in CUB, only thread 0 gets the result, and the storage needs a barrier before its next use.
template <class T, int Threads>
class BlockReduce {
public:
    using TempStorage = std::array<T, Threads>;

    explicit BlockReduce(TempStorage& storage) : storage_(&storage) {}

    template <class Operation>
    T Reduce(T value, Operation operation) {  // NOLINT(readability-identifier-naming)
        (*storage_)[threadIdx.x] = value;
        __syncthreads();
        if (threadIdx.x != 0) return std::numeric_limits<T>::quiet_NaN();
        return std::accumulate(storage_->begin() + 1, storage_->end(), value, operation);
    }

private:
    TempStorage* storage_;
};

}  // namespace cub
