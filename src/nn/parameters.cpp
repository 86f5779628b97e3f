#include "src/nn/parameters.hpp"

#include <algorithm>
#include <numeric>

#include "flowgpu/autodiff.hpp"
#include "flowgpu/error.hpp"
#include "kernels/math/random.hpp"
#include "kernels/message.hpp"
#include "src/core/tensor_access.hpp"

namespace flowgpu::nn {

using detail::flat_part;

void Parameters::allow_alias(const std::string& name, const std::string& alias) {
    if (offers(name) || !offers(alias)) return;
    auto node = loaded_.extract(alias);
    node.key() = name;
    loaded_.insert(std::move(node));
}

Record claim(Records& records, const std::string& name, const Shape& shape) {
    auto node = records.extract(name);
    if (node.empty())
        throw DefinitionError(message("the tensor \"", name, "\" of shape ", shape, " is missing"));
    Record& record = node.mapped();
    if (record.shape != shape) {
        throw DefinitionError(message("the tensor \"", name, "\" has the shape ", record.shape,
                                      ", but the definition needs ", shape));
    }
    if (!std::ranges::all_of(record.values, [](double value) { return std::isfinite(value); })) {
        throw DefinitionError(message("the tensor \"", name, "\" holds NaN or infinity"));
    }
    return std::move(record);
}

Block Parameters::add(const std::string& name, const Shape& shape, const Initial& initial,
                      bool extra) {
    std::vector<double>& values = extra ? host_extras_ : host_flat_;
    const Block block{static_cast<std::int32_t>(values.size()), extra};
    if (is_loaded_) {
        const Record record = claim(loaded_, name, shape);
        values.insert(values.end(), record.values.begin(), record.values.end());
    } else {
        for (std::int64_t i = 0, size = shape.size(); i < size; ++i) values.push_back(initial(i));
    }
    entries_[name] = {shape, block};
    return block;
}

Block Parameters::trainable(const std::string& name, const Shape& shape, const Initial& initial) {
    return add(name, shape, initial, false);
}

Block Parameters::constant(const std::string& name, const Shape& shape, const Initial& initial) {
    return add(name, shape, initial, true);
}

const std::vector<double>& Parameters::structure(const std::string& name, Record fresh) {
    if (is_loaded_) fresh.values = claim(loaded_, name, fresh.shape).values;
    return (structures_[name] = std::move(fresh)).values;
}

Block Parameters::fixed(const std::vector<double>& values) {
    const Block block{static_cast<std::int32_t>(host_extras_.size()), true};
    host_extras_.insert(host_extras_.end(), values.begin(), values.end());
    return block;
}

Block Parameters::derived(const std::vector<std::string>& inputs, std::int64_t size,
                          Formula formula) {
    Derived& entry =
        derived_.emplace_back(Derived{{}, fixed(std::vector<double>(size)), std::move(formula)});
    for (const std::string& name : inputs) entry.inputs.push_back(entries_.at(name));
    return entry.block;
}

double Parameters::value(Source source) const {
    return source >= 0 ? host_flat_[source] : host_extras_[~source];
}

double Parameters::uniform(double bound) {
    const kernels::RandomBits bits =
        kernels::random_bits(seed_, kernels::Purpose::initial_weights, draws_++, 0);
    return bound * (2 * kernels::unit_interval<double>(bits.a, bits.b) - 1);
}

double Parameters::normal() {
    double first = uniform(0.5) + 0.5;
    double second = uniform(0.5) + 0.5;
    kernels::make_normal(first, second);
    return first;
}

std::vector<int> Parameters::permutation(int count) {
    std::vector<double> keys(count);
    for (double& key : keys) key = uniform(1);
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int i) { return keys[i]; });
    return order;
}

void Parameters::finish(DType dtype, const Device& device) {
    if (!loaded_.empty()) {
        throw DefinitionError(
            message("the tensor \"", loaded_.begin()->first, "\" has no place in the definition",
                    loaded_.size() > 1 ? message(", nor have ", loaded_.size() - 1, " more") : ""));
    }
    flat_ = Tensor::from(host_flat_, {std::ssize(host_flat_)}, dtype, device);
    leaf_ = flat_.with_grad();
    extras_ = Tensor::from(host_extras_, {std::ssize(host_extras_)}, dtype, device);
    host_flat_ = std::vector<double>();
    host_extras_ = std::vector<double>();
}

std::uint64_t Parameters::version() const { return detail::TensorAccess::version(flat_); }

std::vector<Tensor> Parameters::Derived::inputs_in(const Tensor& flat) const {
    std::vector<Tensor> views;
    views.reserve(inputs.size());
    for (const Entry& input : inputs)
        views.push_back(flat_part(flat, input.block.first, input.shape));
    return views;
}

kernels::Weights Parameters::current() const {
    const std::scoped_lock lock(mutex_);
    if (derived_version_ != version()) {
        for (const Derived& entry : derived_) {
            const Tensor value = entry.formula(entry.inputs_in(flat_));
            flat_part(extras_, entry.block.first, value.shape()).copy_from(value);
        }
        derived_version_ = version();
    }
    return {const_cast<void*>(flat_.bytes()), const_cast<void*>(extras_.bytes())};
}

void Parameters::accumulate(const Tensor& gradient,
                            const std::function<void(const kernels::Weights&)>& run) const {
    const Tensor g_extras = Tensor::zeros(extras_.shape(), gradient.dtype(), gradient.device());
    run({gradient.mutable_bytes(), g_extras.mutable_bytes()});
    const GradMode recording(true);
    for (const Derived& entry : derived_) {
        std::vector<Tensor> inputs = entry.inputs_in(flat_);
        for (Tensor& input : inputs) input = input.to(gradient.device()).with_grad();
        const Tensor value = entry.formula(inputs);
        const std::vector<Tensor> parts =
            grad({value}, inputs, {{flat_part(g_extras, entry.block.first, value.shape())}});
        const std::vector<Tensor> sums = entry.inputs_in(gradient);
        for (std::size_t i = 0; i < sums.size(); ++i)
            detail::map_into(sums[i], kernels::Function::add, sums[i], parts[i]);
    }
}

std::map<std::string, Tensor> Parameters::split(const Tensor& flat) const {
    std::map<std::string, Tensor> views;
    for (const auto& [name, entry] : entries_) {
        if (!entry.block.extra) views[name] = flat_part(flat, entry.block.first, entry.shape);
    }
    return views;
}

Tensor Parameters::constants(Block block, int count) const {
    return flat_part(extras_, block.first, {count});
}

void Parameters::overwrite(Block block, const std::vector<double>& values) {
    const Shape shape{std::ssize(values)};
    flat_part(extras_, block.first, shape).copy_from(Tensor::view(values.data(), shape));
}

Records Parameters::records() const {
    Records records = structures_;
    const std::vector<double> flat = flat_.to_vector();
    const std::vector<double> extras = extras_.to_vector();
    for (const auto& [name, entry] : entries_) {
        const auto first = (entry.block.extra ? extras : flat).begin() + entry.block.first;
        records[name] = {entry.shape, {first, first + entry.shape.size()}};
    }
    return records;
}

}  // namespace flowgpu::nn
