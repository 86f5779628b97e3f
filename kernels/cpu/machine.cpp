// What is the same for all instruction sets: the choice among them, threads, and sorting.

#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "flowgpu/error.hpp"
#include "kernels/cpu/target.hpp"
#include "kernels/message.hpp"

namespace flowgpu::kernels {

extern const CpuTarget baseline_target;
extern const CpuTarget avx2_target;
extern const CpuTarget avx512_target;

namespace {

/// Best first.
std::vector<const CpuTarget*> supported_targets() {
    std::vector<const CpuTarget*> targets;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw")) {
        targets.push_back(&avx512_target);
    }
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi2")) {
        targets.push_back(&avx2_target);
    }
#endif
    targets.push_back(&baseline_target);
    return targets;
}

const CpuTarget& choose_target() {
    const char* const wanted = std::getenv("FLOWGPU_ISA");
    std::string names;
    for (const CpuTarget* target : supported_targets()) {
        if (wanted == nullptr || *wanted == '\0' || std::string_view(wanted) == target->name)
            return *target;
        names += message(names.empty() ? "" : ", ", target->name);
    }
    throw DeviceError(
        message("FLOWGPU_ISA is \"", wanted, "\", but this CPU offers only: ", names));
}

}  // namespace

const CpuTarget& cpu_target() {
    static const CpuTarget& target = choose_target();
    return target;
}

void sort_order(const SortOrder& job) {
    std::vector<std::pair<double, std::int64_t>> pairs(job.size);
    for (std::int64_t i = 0; i < job.size; ++i) pairs[i] = {job.keys[i], i};
    std::ranges::sort(pairs);
    for (std::int64_t i = 0; i < job.size; ++i) job.order[i] = static_cast<double>(pairs[i].second);
}

void parallel_for(int parts, void (*work)(const void*, int), const void* closure) {
    if (parts == 1) return work(closure, 0);
#pragma omp parallel for schedule(static) num_threads(parts)
    for (int part = 0; part < parts; ++part) work(closure, part);
}

}  // namespace flowgpu::kernels
