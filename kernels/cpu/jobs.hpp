#pragma once

// How the CPU runs the jobs of array/jobs.hpp.

#include "kernels/array/elements.hpp"
#include "kernels/array/map.hpp"
#include "kernels/array/reduce.hpp"
#include "kernels/array/rotation.hpp"
#include "kernels/array/training.hpp"
#include "kernels/cpu/general_matmul.hpp"
#include "kernels/cpu/target.hpp"
#include "kernels/ode/phases.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

/// Calls `work(begin, end)` on ranges that cover [0, size), each worth at least a thread's start.
template <class Work>
void split_among_threads(std::int64_t size, std::int64_t cost_each, int threads, Work work) {
    constexpr std::int64_t least_cost = 1 << 15;
    const std::int64_t worthwhile = size * cost_each / least_cost;
    const int parts = worthwhile < 1         ? 1
                      : worthwhile < threads ? static_cast<int>(worthwhile)
                                             : threads;
    parallel_for(parts, [&](int part) { work(size * part / parts, size * (part + 1) / parts); });
}

template <Real T, class JobType>
void perform_on_cpu(const JobType& job, int threads) {
    split_among_threads(job.size, 1, threads, [&](std::int64_t begin, std::int64_t end) {
        const JobType local = job;
        for (std::int64_t i = begin; i < end; ++i) perform<T>(local, i);
    });
}

template <Real T>
void perform_on_cpu(const AdamUpdate& job, int threads) {
    split_among_threads(job.size, 2, threads, [&](std::int64_t begin, std::int64_t end) {
        const AdamRule<T> rule(job);
        if (!rule.taken()) return;
#pragma omp simd
        for (std::int64_t i = begin; i < end; ++i) rule(i);
    });
}

template <Real T>
void perform_on_cpu(const SolverPhase& job, int threads) {
    split_among_threads(job.size, std::int64_t{8} * job.solver.size, threads,
                        [&](std::int64_t begin, std::int64_t end) {
                            for (std::int64_t row = begin; row < end; ++row) perform<T>(job, row);
                        });
}

template <Real T>
void perform_on_cpu(const SortOrder& job, int /*threads*/) {
    sort_order(job);
}

/// Many running results side by side, so that the additions overlap and reads are in sequence.
template <Real T>
void perform_on_cpu(const Reduce& job, int threads) {
    constexpr int side = 16;
    const std::int64_t inner = job.axis.inner;
    const std::int64_t blocks = ceil_div<std::int64_t>(inner, side);
    with_reduction(job, [&](auto reduction) {
        split_among_threads(
            job.size / inner * blocks, job.chunk, threads,
            [&](std::int64_t begin, std::int64_t end) {
                for (std::int64_t block = begin; block < end; ++block) {
                    const std::int64_t column = block % blocks * side;
                    const std::int64_t first = block / blocks * inner + column;
                    const auto [in, length] = stretch_of<T>(job, first);
                    // With one column, the results are interleaved parts of it.
                    const bool interleaved = inner == 1 && length >= side;
                    const int width = interleaved || inner - column > side
                                          ? side
                                          : static_cast<int>(inner - column);
                    const std::int64_t lines = interleaved ? length / side : length;
                    double results[side];
                    for (double& result : results) result = reduction.start;
                    for (std::int64_t line = 0; line < lines; ++line) {
                        const T* values = in + line * (interleaved ? side : inner);
                        for (int i = 0; i < width; ++i)
                            results[i] = reduction(results[i], reduction.term(values[i]));
                    }
                    for (int i = 1; interleaved && i < side; ++i)
                        results[0] = reduction(results[0], results[i]);
                    for (std::int64_t i = lines * side; interleaved && i < length; ++i)
                        results[0] = reduction(results[0], reduction.term(in[i]));
                    for (int i = 0; i < (interleaved ? 1 : width); ++i)
                        static_cast<T*>(job.out)[first + i] = static_cast<T>(results[i]);
                }
            });
    });
}

template <Real T>
void perform_on_cpu(const Matmul& job, int threads) {
    const std::int64_t blocks = ceil_div<std::int64_t>(job.rows, block_outputs);
    split_among_threads(
        job.batch * blocks, job.depth * job.columns / 4 + 1, threads,
        [&](std::int64_t begin, std::int64_t end) {
            for (std::int64_t matrix = begin / blocks; matrix * blocks < end; ++matrix) {
                const std::int64_t first =
                    (begin > matrix * blocks ? begin - matrix * blocks : 0) * block_outputs;
                const std::int64_t last = (end - matrix * blocks) * block_outputs;
                multiply_matrices<T>(job, matrix, first, last < job.rows ? last : job.rows);
            }
        });
}

struct OneThread {
    template <class Function>
    void for_each(int count, Function function) const {
        for (int i = 0; i < count; ++i) function(i);
    }
};

template <Real T>
void perform_on_cpu(const Rotation& job, int /*threads*/) {
    perform_together<T>(job, OneThread{});
}

/// A stretch of an operand of a Map, made contiguous where it is not.
template <Real T>
class Stretch {
public:
    static constexpr int capacity = 256;

    Stretch(const Map& job, const Operand& operand) : job_(job), operand_(operand) {
        for (T& value : buffer_) value = static_cast<T>(operand.constant);
    }

    /// Where elements [first, first + count) can be read in whole vectors.
    const T* read(std::int64_t first, int count) {
        if (in_place(count)) return data() + first;
        if (operand_.data != nullptr)
            walk(first, count, [](T& copy, T& element) { copy = element; });
        return buffer_;
    }

    /// Where they can be written, before `commit`.
    T* destination(std::int64_t first, int count) {
        return in_place(count) ? data() + first : buffer_;
    }

    void commit(std::int64_t first, int count) {
        if (!in_place(count)) walk(first, count, [](T& copy, T& element) { element = copy; });
    }

private:
    [[nodiscard]] T* data() const { return static_cast<T*>(operand_.data); }
    [[nodiscard]] bool in_place(int count) const {
        return operand_.dense && count % Vector<T>::width == 0;
    }

    /// Steps along the last axis, and finds the offset anew only when the axis before it ends.
    template <class Function>
    void walk(std::int64_t first, int count, Function function) {
        const int last = job_.rank - 1;
        const std::int64_t extent = job_.extents[last];
        const std::int64_t stride = operand_.strides[last];
        std::int64_t column = first % extent;
        std::int64_t lines_left = 0;
        T* line = nullptr;
        for (std::int64_t done = 0; done < count; column = 0, --lines_left) {
            if (lines_left == 0) {
                line = data() + offset_of(job_, operand_, first + done - column);
                lines_left = last == 0 ? 1
                                       : job_.extents[last - 1] -
                                             (first + done) / extent % job_.extents[last - 1];
            } else {
                line += operand_.strides[last - 1];
            }
            const std::int64_t run =
                extent - column < count - done ? extent - column : count - done;
            for (std::int64_t i = 0; i < run; ++i)
                function(buffer_[done + i], line[(column + i) * stride]);
            done += run;
        }
    }

    const Map& job_;
    const Operand& operand_;
    T buffer_[capacity];
};

template <Real T>
FLOWGPU_STEP void map_stretch(const Map& job, const T* a, const T* b, const T* c, T* out,
                              int count) {
    using V = Vector<T>;
    with_function<V>(job, [&](auto function) {
        for (int i = 0; i < count; i += V::width) {
            function(V::load(a + i), V::load(b + i), V::load(c + i)).store(out + i);
        }
    });
}

template <Real T>
void perform_on_cpu(const Map& job, int threads) {
    constexpr int capacity = Stretch<T>::capacity;
    split_among_threads(job.size, 1, threads, [&](std::int64_t begin, std::int64_t end) {
        Stretch<T> a(job, job.a);
        Stretch<T> b(job, job.b);
        Stretch<T> c(job, job.c);
        Stretch<T> out(job, job.out);
        for (std::int64_t first = begin; first < end; first += capacity) {
            const int count = end - first < capacity ? static_cast<int>(end - first) : capacity;
            map_stretch(job, a.read(first, count), b.read(first, count), c.read(first, count),
                        out.destination(first, count), count);
            out.commit(first, count);
        }
    });
}

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
