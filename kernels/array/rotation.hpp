#pragma once

#include "kernels/array/jobs.hpp"
#include "kernels/math/lane.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

/// The matrix exponential by scaling, a Taylor series and squaring, on a team of threads that
/// offers `for_each(count, f)`, with a barrier after it.
///
/// The gradient by S of <G, exp S> is the derivative of exp at S' in the direction G. So the
/// backward pass is the same computation on dual numbers: a matrix, followed by its tangent.
template <class Team>
class MatrixExponential {
public:
    FLOWGPU_DEVICE MatrixExponential(Team team, int n, bool dual)
        : team_(team), n_(n), dual_(dual) {}

    /// Overwrites `x`, and returns whichever of `sum` and `next` ends up holding exp(x).
    FLOWGPU_DEVICE const double* operator()(double* x, double* sum, double* next) const {
        constexpr int terms = 14;  // 0.25^15 / 15! is far below one rounding
        const int size = n_ * n_;
        const int squarings = halvings(x, sum);
        const double scale = std::exp2(static_cast<double>(-squarings));
        team_.for_each(2 * size, [&](int i) {
            x[i] *= scale;
            sum[i] = i < size && i % (n_ + 1) == 0 ? 1 : 0;
        });
        for (int step = terms; step > -squarings; --step) {
            if (step > 0) {
                multiply(x, sum, 1.0 / step, 1, next);
            } else {
                multiply(sum, sum, 1, 0, next);
            }
            double* const done = next;
            next = sum;
            sum = done;
        }
        return sum;
    }

private:
    /// How often x must be halved to bring its largest row sum to 1/4.
    FLOWGPU_DEVICE int halvings(const double* x, double* row_sums) const {
        team_.for_each(n_, [&](int row) {
            row_sums[row] = 0;
            for (int k = 0; k < n_; ++k) row_sums[row] += abs(x[row * n_ + k]);
        });
        double norm = 0;
        for (int row = 0; row < n_; ++row) norm = at_least(norm, row_sums[row]);
        team_.for_each(0, [](int) {});  // everyone has read the sums before they are overwritten
        int count = 0;
        for (; norm > 0.25 && norm < infinity; ++count) norm /= 2;
        return count;
    }

    /// out = factor a b + diagonal I.
    FLOWGPU_DEVICE void multiply(const double* a, const double* b, double factor, double diagonal,
                                 double* out) const {
        const int size = n_ * n_;
        team_.for_each(size, [&](int i) {
            const int row = i / n_ * n_;
            const int column = i % n_;
            double value = 0;
            double tangent = 0;
            for (int k = 0; k < n_; ++k) value += a[row + k] * b[k * n_ + column];
            for (int k = 0; dual_ && k < n_; ++k) {
                tangent +=
                    a[size + row + k] * b[k * n_ + column] + a[row + k] * b[size + k * n_ + column];
            }
            out[i] = factor * value + (i % (n_ + 1) == 0 ? diagonal : 0);
            out[size + i] = factor * tangent;
        });
    }

    Team team_;
    int n_;
    bool dual_;
};

template <class T, class Team>
FLOWGPU_DEVICE void perform_together(const Rotation& job, Team team) {
    const int n = job.n;
    const std::int64_t size = std::int64_t{n} * n;
    const auto* generator = static_cast<const T*>(job.generator);
    const auto* g_rotation = static_cast<const T*>(job.g_rotation);
    const bool backward = g_rotation != nullptr;
    const auto mirror = [n](int i) { return i % n * n + i / n; };
    team.for_each(n * n, [&](int i) {
        const double skew = static_cast<double>(generator[i]) - generator[mirror(i)];
        job.work[i] = backward ? -skew : skew;
        job.work[size + i] = backward ? g_rotation[i] : 0;
    });
    const double* result =
        MatrixExponential(team, n, backward)(job.work, job.work + 2 * size, job.work + 4 * size);
    team.for_each(n * n, [&](int i) {
        static_cast<T*>(job.result)[i] =
            static_cast<T>(backward ? result[size + i] - result[size + mirror(i)] : result[i]);
    });
}

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
