#pragma once

#include <thrust/execution_policy.h>

#include <map>

namespace thrust {

template <class Key, class Value>
void stable_sort_by_key(cuda::Policy policy, Key* keys, Key* end, Value* values) {
    emulator::enqueue(policy.stream, [=]() mutable {
        std::multimap<Key, Value> sorted;
        for (std::ptrdiff_t i = 0; i < end - keys; ++i) sorted.emplace(keys[i], values[i]);
        for (const auto& [key, value] : sorted) {
            *keys++ = key;
            *values++ = value;
        }
    });
}

}  // namespace thrust
