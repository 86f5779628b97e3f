#include "flowgpu/callback_communicator.hpp"
#include "src/autodiff/recording.hpp"

namespace flowgpu {

void Communicator::require_same(const std::string& text, const std::string& what) const {
    // Small whole numbers add up exactly, and are all equal just when their variance is 0.
    std::vector<double> sums;
    for (std::size_t hash = std::hash<std::string>{}(text), part = 0; part < 4;
         ++part, hash >>= 12U) {
        const auto digit = static_cast<double>(hash % 4096);
        sums.insert(sums.end(), {digit, digit * digit});
    }
    all_reduce(Tensor::view(sums.data(), {std::ssize(sums)}));
    for (std::size_t i = 0; i < sums.size(); i += 2) {
        if (sums[i] * sums[i] != size() * sums[i + 1])
            throw ArgumentError(
                message("the ranks differ in their ", what, ", which must be the same on all"));
    }
}

CallbackCommunicator::CallbackCommunicator(const flowgpu_ranks& ranks, bool takes_device_memory)
    : ranks_(ranks), takes_device_memory_(takes_device_memory) {
    if (size() > 1 && (ranks.all_reduce == nullptr || ranks.rank < 0 || ranks.rank >= size())) {
        throw ArgumentError(
            "several ranks need an all_reduce, and a rank from 0 to below their number");
    }
}

void CallbackCommunicator::all_reduce(const Tensor& values) const {
    if (size() == 1) return;
    const Tensor buffer = takes_device_memory_ ? values : values.to(Device::cpu());
    buffer.device().synchronize();
    if (ranks_.all_reduce(buffer.mutable_bytes(), buffer.size(),
                          static_cast<int>(size_of(buffer.dtype())), ranks_.handle) != 0)
        throw Error("the sum over the ranks failed");
    if (buffer.bytes() != values.bytes()) values.copy_from(buffer);
}

Samples sample_share(const Flow& flow, const Communicator& ranks, std::int64_t total,
                     const Tensor& context, std::uint64_t seed) {
    if (context.defined() && context.size() != flow.context())
        throw ShapeError(
            message("the context must be one row, but has the shape ", context.shape()));
    const Share share(total, &ranks);
    return flow.with({.first_row = share.first})
        .sample_and_log_prob(share.count, context.defined() ? reshape(context, {-1}) : context,
                             seed);
}

}  // namespace flowgpu
