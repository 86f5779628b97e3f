#pragma once

#include "kernels/fused/launch.hpp"
#include "kernels/math/random.hpp"
#include "kernels/ode/solver.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {

/// Everything that one row decides for itself: its start, its step sizes, and its end.
template <Real T>
class RowController : RowRegisters {
public:
    /// The row's slots start at `column`, `pitch` apart. Its number is counted from `first_row`.
    FLOWGPU_INLINE RowController(const Solver& solver, const Launch& launch, T* column,
                                 std::int32_t pitch, std::int64_t first_row)
        : solver_(solver),
          launch_(launch),
          column_(column),
          pitch_(pitch),
          first_row_(first_row),
          features_(solver.features) {}

    [[nodiscard]] FLOWGPU_INLINE bool is_active() const { return own(active) != 0; }

    FLOWGPU_DEVICE void start(std::int64_t number) const {
        for (int i = 0; i < count; ++i) at(solver_.registers + i) = 0;
        own(row) = static_cast<T>(number);
        own(active) = own(fresh) = 1;
        read(port::context, solver_.context, solver_.context_size);
        for (int i = 0; i < solver_.probe_size; ++i) {
            at(solver_.probes + i) = random_number<T>(
                solver_.noise, random_bits(launch_.seed, Purpose::probe,
                                           launch_.global_row(first_row_ + number), i));
        }
        at(solver_.y + features_) = 0;
        if (solver_.backward) {
            if (!start_backward()) return;
        } else {
            read(port::in, solver_.y, features_);
            save_point();
        }
        const auto rtol = static_cast<T>(solver_.backward ? solver_.control.cotangent_rtol
                                                          : solver_.control.rtol);
        own(proposal) = span() * clamp(T(1.2) * std::exp2(std::log2(rtol) / 5), T(0.001), T(0.25));
        plan();
    }

    /// After `end_step`: accepts or rejects the step, and proposes the next length.
    FLOWGPU_DEVICE void judge() const {
        own(accepted) = own(fresh) = 0;
        if (solver_.backward) at(solver_.g_times) = at(solver_.g_times + 1) = 0;
        if (!is_active()) return;
        const T error = error_ratio();
        const bool good = solver_.control.fixed_steps > 0 ? error < T(infinity) : error <= 1;
        const T factor =
            clamp(growth(error), T(0.2), good && own(after_rejection) == 0 ? T(5) : T(1));
        // A step that was cut short to land somewhere says nothing against the longer one.
        const T length = abs(own(step)) * factor;
        own(proposal) = good && factor >= 1 ? at_least(length, own(proposal)) : length;
        own(accepted) = good ? 1 : 0;
        own(after_rejection) = good ? 0 : 1;
        own(good ? steps : rejections) += 1;
        if (!good || !solver_.backward) return;
        if (own(target) == 0) at(solver_.g_times) = -power(solver_.next, Combination::slopes - 1);
        if (own(steps) == 1) at(solver_.g_times + 1) = power(solver_.y, 0);
    }

    /// After `move_on`: ends the row, or plans its next step.
    FLOWGPU_DEVICE void advance() const {
        if (!is_active()) return;
        const StepControl& control = solver_.control;
        if (own(accepted) != 0) {
            own(elapsed) = own(target);
            if (own(elapsed) == (solver_.backward ? 0 : span())) return finish(RowStatus::solved);
            solver_.backward ? return_to_trajectory() : save_point();
        } else if (control.fixed_steps > 0 || !starts_finite()) {
            return finish(RowStatus::not_finite);
        } else if (abs(own(step)) <= shortest() * T(1.5)) {
            return finish(RowStatus::step_too_small);
        }
        if (control.fixed_steps == 0 &&
            own(steps) + own(rejections) >= static_cast<T>(control.max_steps))
            return finish(RowStatus::out_of_steps);
        plan();
    }

private:
    [[nodiscard]] FLOWGPU_INLINE T& at(int slot) const { return column_[slot * pitch_]; }
    [[nodiscard]] FLOWGPU_INLINE T& own(Name name) const { return at(solver_.registers + name); }
    [[nodiscard]] FLOWGPU_INLINE T& slope(int stage, int i) const {
        return at(solver_.slopes + stage * solver_.size + i);
    }
    [[nodiscard]] FLOWGPU_INLINE T span() const {
        return abs(at(solver_.times + 1) - at(solver_.times));
    }
    /// Where b, and after it a, lie in y.
    [[nodiscard]] FLOWGPU_INLINE int cotangents() const { return features_ + 1; }

    /// The textbook's f = 0.9 / error^(1/5) where that shortens the step, and else the larger of
    /// f^(1/3) and f / 2. A small estimate is often luck, and even steps reach an error in fewer.
    FLOWGPU_INLINE static T growth(T error) {
        const T doublings = T(-0.152) - T(0.2) * std::log2(error);
        return std::exp2(doublings > 0 ? at_least(doublings * T(1.0 / 3), doublings - 1)
                                       : doublings);
    }

    /// This row of an array, or null.
    [[nodiscard]] FLOWGPU_INLINE T* array(port::Port which) const {
        const Array& rows = launch_.arrays[which];
        return rows.data == nullptr ? nullptr
                                    : rows.row<T>(first_row_ + static_cast<std::int64_t>(own(row)));
    }

    FLOWGPU_INLINE void read(port::Port which, int first, int size) const {
        const T* const from = array(which);
        for (int i = 0; i < size; ++i) at(first + i) = from == nullptr ? 0 : from[i];
    }

    /// Writes `instead` unless `good`.
    FLOWGPU_INLINE void write(port::Port which, int first, int size, bool good, T instead) const {
        T* const to = array(which);
        for (int i = 0; to != nullptr && i < size; ++i) to[i] = good ? at(first + i) : instead;
    }

    [[nodiscard]] FLOWGPU_INLINE T* saved_point(T index) const {
        return array(port::trajectory) + 1 + static_cast<int>(index) * (features_ + 1);
    }

    /// Keeps the first point in each span of time, and the last point.
    FLOWGPU_DEVICE void save_point(bool last = false) const {
        if (array(port::trajectory) == nullptr) return;
        const auto span_of = [&](T time) { return floor(time / span() * Solver::spans); };
        const bool due =
            own(saved) == 0 || (own(saved) < Solver::spans &&
                                span_of(own(elapsed)) > span_of(*saved_point(own(saved) - 1)));
        if (!last && !due) return;
        T* const point = saved_point(own(saved));
        point[0] = own(elapsed);
        for (int i = 0; i < features_; ++i) point[1 + i] = at(solver_.y + i);
        own(saved) += 1;
    }

    /// Drops the saved points that have been reached, and takes x from one that was hit.
    FLOWGPU_DEVICE void return_to_trajectory() const {
        for (; own(saved) > 1 && *saved_point(own(saved) - 1) >= own(elapsed); own(saved) -= 1) {
            const T* const point = saved_point(own(saved) - 1);
            for (int i = 0; point[0] == own(elapsed) && i < features_; ++i)
                at(solver_.y + i) = point[1 + i];
        }
    }

    /// False if the forward solve failed.
    [[nodiscard]] FLOWGPU_DEVICE bool start_backward() const {
        read(port::g_ladj, solver_.y + cotangents(), 1);
        read(port::g_out, solver_.y + cotangents() + 1, features_);
        for (int i = 0; i < solver_.context_size; ++i) at(solver_.context_sums + i) = 0;
        own(elapsed) = span();
        own(saved) = *array(port::trajectory);
        if (own(saved) == 0) {
            finish(RowStatus::not_finite);
            return false;
        }
        return_to_trajectory();
        return true;
    }

    [[nodiscard]] FLOWGPU_INLINE T shortest() const {
        return at_least(static_cast<T>(solver_.control.min_step),
                        T(4 * rounding<T>) * at_least(own(elapsed), T(rounding<T>) * span()));
    }

    FLOWGPU_DEVICE void plan() const {
        const StepControl& control = solver_.control;
        T length = at_most(at_least(own(proposal), shortest()), static_cast<T>(control.max_step));
        if (control.fixed_steps > 0) {
            const T done = (own(steps) + 1) / static_cast<T>(control.fixed_steps);
            own(target) = span() * (solver_.backward ? 1 - done : done);
        } else if (solver_.backward) {
            // The quadrature has no error estimate of its own, so its steps are never very long.
            own(target) = own(elapsed) - at_most(length, span() / 4);
            T reach = own(saved);
            while (reach > 0 && *saved_point(reach - 1) >= own(target)) reach -= 1;
            if (reach < own(saved)) own(target) = *saved_point(reach);
        } else {
            const T left = span() - own(elapsed);
            if (length < left)
                length = left / std::ceil(left / length);  // even steps, and no stub at the end
            own(target) = length < left ? at_most(own(elapsed) + length, span()) : span();
        }
        const T change = own(target) - own(elapsed);
        own(step) = at(solver_.times + 1) < at(solver_.times) ? -change : change;
    }

    /// The largest ratio of a component's error to its tolerance. Infinite if anything is not
    /// finite.
    [[nodiscard]] FLOWGPU_DEVICE T error_ratio() const {
        const auto largest = [&](int slot, int begin, int end) {
            T most = 0;
            for (int i = begin; i < end; ++i) most = at_least(most, abs(at(slot + i)));
            return most;
        };
        if (!solver_.backward) return largest(solver_.errors, 0, solver_.size);
        // On the way back l need only be finite, and the cotangent is held to its own length.
        const T error = largest(solver_.errors, cotangents(), solver_.size);
        if (error + at(solver_.errors + features_) == T(infinity)) return T(infinity);
        const T length = at_least(largest(solver_.y, cotangents() + 1, solver_.size),
                                  largest(solver_.next, cotangents() + 1, solver_.size));
        const T tolerance =
            fma(static_cast<T>(solver_.control.cotangent_rtol), length,
                static_cast<T>(solver_.control.atol) * abs(at(solver_.y + cotangents())));
        return at_least(largest(solver_.errors, 0, features_),
                        error == 0 ? 0 : at_most(error / tolerance, T(1e30)));
    }

    [[nodiscard]] FLOWGPU_INLINE bool starts_finite() const {
        T sum = 0;
        for (int i = 0; i < solver_.size; ++i) sum += 0 * at(solver_.y + i) + 0 * slope(0, i);
        return !is_nan(sum);
    }

    /// The rate at which the loss changes along the trajectory: a f + b trace.
    [[nodiscard]] FLOWGPU_INLINE T power(int y, int stage) const {
        T sum = at(y + cotangents()) * slope(stage, features_);
        for (int i = 0; i < features_; ++i)
            sum = fma(at(y + cotangents() + 1 + i), slope(stage, i), sum);
        return sum;
    }

    FLOWGPU_DEVICE void finish(RowStatus status) const {
        const bool good = status == RowStatus::solved;
        if (solver_.backward) {
            bool unused = true;  // a failed row that the loss does not depend on has no gradient
            for (int i = cotangents(); i < solver_.size; ++i)
                unused = unused && at(solver_.y + i) == 0;
            write(port::g_in, solver_.y + cotangents() + 1, features_, good,
                  unused ? 0 : T(not_a_number));
            write(port::g_context, solver_.context_sums, solver_.context_size, good,
                  unused ? 0 : T(not_a_number));
        } else {
            write(port::out, solver_.y, features_, good, T(not_a_number));
            write(port::ladj, solver_.y + features_, 1, good, T(not_a_number));
            save_point(true);
            if (T* const trajectory = array(port::trajectory)) *trajectory = good ? own(saved) : 0;
            if (T* const report = array(port::report)) {
                if (report[0] == 0) report[0] = static_cast<T>(static_cast<int>(status));
                report[1] += own(steps);
                report[2] += own(rejections);
            }
        }
        own(active) = own(step) = 0;
        // The field still sees an idle lane, and must not make NaN of it: that would reach the
        // gradient of the parameters, even times 0.
        for (int i = 0; !good && i < solver_.size; ++i) at(solver_.y + i) = T(0.5);
        for (int i = 0; !good && i < solver_.context_size; ++i) at(solver_.context + i) = 0;
    }

    const Solver& solver_;
    const Launch& launch_;
    T* column_;
    std::int32_t pitch_;
    std::int64_t first_row_;
    int features_;
};

}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET
