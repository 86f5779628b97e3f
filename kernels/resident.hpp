#pragma once

#include <array>
#include <memory>

#include "kernels/array/jobs.hpp"

namespace flowgpu::kernels {

/// A program, with its tables and the room for its packed weights in a device's memory.
class Resident {
public:
    /// `place(data, bytes)` gives device memory that holds a copy of `data`, unless that is null.
    /// With `split`, every packed weight takes 8 bytes.
    template <class Place>
    Resident(Program program, DType dtype, bool split, Place place)
        : program_(std::move(program)), dtype_(dtype) {
        const auto hold = [&](const void* data, std::size_t bytes) {
            return memory_.emplace_back(place(data, bytes)).get();
        };
        const auto upload = [&]<class T>(const std::vector<T>& values) {
            return static_cast<const T*>(hold(values.data(), values.size() * sizeof(T)));
        };
        for (int narrow = 0; narrow < 2; ++narrow) {
            const Packing& packing = program_.packings[narrow];
            const std::size_t each = split ? 8 : size_of(narrow == 1 ? DType::float32 : dtype);
            packs_[narrow] = {hold(nullptr, packing.weights.size() * each),
                              upload(packing.weights),
                              {},
                              narrow == 1,
                              std::ssize(packing.weights)};
            unpacks_[narrow] = {nullptr,
                                0,
                                0,
                                upload(packing.gradients),
                                packing.repeats.empty() ? nullptr : upload(packing.repeats),
                                {},
                                narrow == 1,
                                std::ssize(packing.gradients)};
        }
        // Partial gradients are whole cache lines, with the narrow ones after the others.
        const std::int64_t narrow_start = round_up<std::int64_t>(unpacks_[0].size, 16);
        view_ = {upload(program_.ops),
                 upload(program_.panels),
                 upload(program_.tables),
                 upload(program_.constants),
                 packs_[0].packed,
                 packs_[1].packed,
                 program_.prologue,
                 static_cast<std::int32_t>(program_.ops.size()),
                 program_.slots,
                 program_.tiling.fold,
                 narrow_start + round_up<std::int64_t>(unpacks_[1].size, 32) / 2,
                 narrow_start};
    }

    [[nodiscard]] const Program& program() const { return program_; }
    [[nodiscard]] const ProgramView& view() const { return view_; }
    [[nodiscard]] DType dtype() const { return dtype_; }
    /// Of one thread's or block's partial gradients.
    [[nodiscard]] std::size_t gradient_bytes() const {
        return view_.gradient_size * size_of(dtype_);
    }

    template <class Perform>
    void pack(const Weights& weights, Perform perform) const {
        for (Pack job : packs_) {
            job.weights = weights;
            if (job.size > 0) perform(job);
        }
    }

    /// Adds `parts` partial gradients, which lie one after another, to `gradients`.
    template <class Perform>
    void unpack(const void* partials, std::int64_t parts, const Weights& gradients,
                Perform perform) const {
        for (Unpack job : unpacks_) {
            job.partials = static_cast<const std::byte*>(partials) +
                           (job.narrow ? view_.narrow_gradients * size_of(dtype_) : 0);
            job.parts = static_cast<int>(parts);
            job.part_stride = view_.gradient_size * (job.narrow ? 2 : 1);
            job.gradients = gradients;
            if (job.size > 0) perform(job);
        }
    }

private:
    Program program_;
    DType dtype_;
    std::vector<std::shared_ptr<void>> memory_;
    std::array<Pack, 2> packs_{};
    std::array<Unpack, 2> unpacks_{};
    ProgramView view_{};
};

}  // namespace flowgpu::kernels
