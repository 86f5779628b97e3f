#pragma once

// The reverse-mode tape. A tensor joins it through `with_grad()`, and so does whatever is computed
// from it. The tape lives as long as those tensors do, and may be differentiated more than once.

#include <functional>
#include <vector>

#include "flowgpu/tensor.hpp"

#pragma GCC visibility push(default)
namespace flowgpu {

/// While one lives, this thread's operations are not recorded; or, with `true`, they are again.
class GradMode {
public:
    explicit GradMode(bool enabled);
    ~GradMode();
    GradMode(const GradMode&) = delete;
    GradMode& operator=(const GradMode&) = delete;

    static bool enabled();

private:
    bool before_;
};

class NoGrad : GradMode {
public:
    NoGrad() : GradMode(false) {}
};

struct GradOptions {
    /// One for each output, of its shape. Left out, they are all ones.
    std::vector<Tensor> cotangents;
    /// Records the backward pass too, so that the gradients can be differentiated in turn. Fused
    /// nodes (flows, bijections, ODE solves) cannot do that, and throw ArgumentError.
    bool create_graph = false;
};

/// The gradients of the sum of the outputs, each weighted by its cotangent. An input that they do
/// not depend on gets zeros. Throws ArgumentError if an input is not on the tape, or if a tensor
/// was written to after an operation read it.
std::vector<Tensor> grad(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                         const GradOptions& options = {});

inline Tensor grad(const Tensor& output, const Tensor& input, const GradOptions& options = {}) {
    return grad(std::vector{output}, std::vector{input}, options)[0];
}

/// Adds the gradient of a single number to `grad()` of every leaf that it depends on.
void backward(const Tensor& loss);

/// What a backward function is given.
struct Pullback {
    const std::vector<Tensor>& inputs;
    /// Undefined for an output that nothing used.
    const std::vector<Tensor>& cotangents;
    /// Which inputs' gradients are wanted. The others may be left undefined.
    const std::vector<bool>& needed;
};

using BackwardFunction = std::function<std::vector<Tensor>(const Pullback&)>;

/// Puts `outputs`, computed in any way from `inputs`, on the tape with a gradient of your own.
/// With an `opaque_name`, asking for second derivatives is an error that gives that name.
std::vector<Tensor> record(std::vector<Tensor> outputs, std::vector<Tensor> inputs,
                           BackwardFunction function, const char* opaque_name = nullptr);

}  // namespace flowgpu
#pragma GCC visibility pop
