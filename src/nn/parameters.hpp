#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "flowgpu/tensor.hpp"
#include "kernels/fused/launch.hpp"

namespace flowgpu::nn {

using kernels::Source;

/// The numbers of one tensor, as sources for a program.
struct Block {
    std::int32_t first = 0;
    bool extra = false;

    Source operator[](std::int64_t index) const {
        const auto position = static_cast<std::int32_t>(first + index);
        return extra ? ~position : position;
    }
};

/// A named tensor on the host, as it is saved and loaded.
struct Record {
    enum class Kind : std::uint8_t { real, integer, boolean };

    Shape shape;
    std::vector<double> values;
    Kind kind = Kind::real;
};

using Records = std::map<std::string, Record>;

/// Takes a record out. Throws DefinitionError if it is missing, mis-shaped or not finite.
Record claim(Records& records, const std::string& name, const Shape& shape);

/// Every number of a flow. Layers declare their tensors here, under Zuko's names, and get the
/// loaded values if there are any, or fresh ones. `finish` then moves all of it to the device:
/// the trainable parameters in one flat tensor, and constants and derived matrices in another.
class Parameters {
public:
    /// Gives element `index` its fresh value.
    using Initial = std::function<double(std::int64_t index)>;

    using Formula = std::function<Tensor(const std::vector<Tensor>& inputs)>;

    /// How far from the identity fresh layers are.
    enum class Start : std::uint8_t {
        random,  ///< see FlowOptions::random_weights
        usual,
        flat  ///< only as far as tells interchangeable components apart
    };

    /// A fresh flow.
    Parameters(std::uint64_t seed, Start start) : seed_(seed), start_(start) {}
    /// A loaded one.
    explicit Parameters(Records loaded) : loaded_(std::move(loaded)), is_loaded_(true) {}

    [[nodiscard]] bool is_loaded() const { return is_loaded_; }
    /// Whether the loaded tensors hold `name`, and it has not been claimed yet.
    [[nodiscard]] bool offers(const std::string& name) const { return loaded_.contains(name); }
    /// Lets the file call `name` by `alias`.
    void allow_alias(const std::string& name, const std::string& alias);

    // These throw DefinitionError if a loaded tensor is missing, mis-shaped or not finite.
    Block trainable(const std::string& name, const Shape& shape, const Initial& initial);
    Block constant(const std::string& name, const Shape& shape, const Initial& initial);
    /// A mask or an order. It shapes the programs, and stays on the host.
    const std::vector<double>& structure(const std::string& name, Record fresh);

    /// Numbers that the definition fixes, and that are not saved.
    Block fixed(const std::vector<double>& values);
    /// `size` numbers that are kept equal to a function, in tensor operations, of trainable
    /// tensors.
    Block derived(const std::vector<std::string>& inputs, std::int64_t size, Formula formula);

    /// Only before `finish`.
    [[nodiscard]] double value(Source source) const;

    // Seeded random numbers, for fresh values.
    double uniform(double bound);
    double normal();
    std::vector<int> permutation(int count);
    /// The factor on the random values that set a layer's distance from the identity.
    [[nodiscard]] double damping(double usual) const {
        return start_ == Start::random ? 1 : start_ == Start::flat ? 1e-3 * usual : usual;
    }

    /// Throws DefinitionError if a loaded tensor was never claimed.
    void finish(DType dtype, const Device& device);

    [[nodiscard]] const Tensor& flat() const { return flat_; }
    /// The same memory, as a leaf of the tape.
    [[nodiscard]] const Tensor& leaf() const { return leaf_; }
    /// The constants, and the derived matrices as `current` last left them.
    [[nodiscard]] const Tensor& extras() const { return extras_; }
    [[nodiscard]] std::uint64_t version() const;
    /// The sources of a program, with derived matrices brought up to date.
    [[nodiscard]] kernels::Weights current() const;

    /// Calls `run` with where gradients are added, and has them all arrive in `gradient`, which is
    /// shaped like `flat`.
    void accumulate(const Tensor& gradient,
                    const std::function<void(const kernels::Weights&)>& run) const;

    /// Views of the trainable tensors in a tensor that is shaped like `flat`.
    [[nodiscard]] std::map<std::string, Tensor> split(const Tensor& flat) const;
    /// A view of constants.
    [[nodiscard]] Tensor constants(Block block, int count) const;
    /// Changes fixed numbers. Programs that were already packed keep the old ones.
    void overwrite(Block block, const std::vector<double>& values);
    [[nodiscard]] Records records() const;

private:
    struct Entry {
        Shape shape;
        Block block;
    };
    struct Derived {
        std::vector<Entry> inputs;
        Block block;
        Formula formula;

        /// Views of the inputs in a tensor that is shaped like the parameters.
        [[nodiscard]] std::vector<Tensor> inputs_in(const Tensor& flat) const;
    };

    Block add(const std::string& name, const Shape& shape, const Initial& initial, bool extra);

    Records loaded_;
    bool is_loaded_ = false;
    std::uint64_t seed_ = 0;
    Start start_ = Start::usual;
    std::int64_t draws_ = 0;

    std::map<std::string, Entry> entries_;
    Records structures_;
    std::vector<Derived> derived_;
    std::vector<double> host_flat_;
    std::vector<double> host_extras_{0, 1};

    Tensor flat_;
    Tensor leaf_;
    Tensor extras_;
    mutable std::mutex mutex_;
    mutable std::uint64_t derived_version_ = 0;
};

}  // namespace flowgpu::nn
