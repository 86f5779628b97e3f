#pragma once

#include <thrust/execution_policy.h>

#include <numeric>

namespace thrust {

template <class T>
void sequence(cuda::Policy policy, T* begin, T* end) {
    emulator::enqueue(policy.stream, [=] { std::iota(begin, end, T(0)); });
}

}  // namespace thrust
