#include <algorithm>
#include <atomic>
#include <limits>
#include <unordered_map>
#include <utility>

#include "src/autodiff/recording.hpp"

namespace flowgpu {

namespace detail {

/// Numbers nodes in the order that they are made, which puts each after its inputs.
std::int64_t tick() {
    static std::atomic<std::int64_t> clock = 0;
    return ++clock;
}

struct Node {
    std::vector<Tensor> inputs;
    std::vector<std::uint64_t> versions;  ///< of the inputs, when they were read
    BackwardFunction function;            ///< empty in a leaf
    const char* opaque_name = nullptr;
    std::size_t outputs = 1;
    std::int64_t birth = tick();
    Tensor gradient;  ///< of a leaf

    Node() = default;
    Node(const Node&) = delete;
    Node& operator=(const Node&) = delete;

    /// A long chain would overflow the stack if each node destroyed the next, so the outermost
    /// destructor does it for all.
    ~Node() {
        using Remains = std::vector<std::pair<std::vector<Tensor>, BackwardFunction>>;
        thread_local Remains* waiting = nullptr;
        if (waiting != nullptr) {
            waiting->emplace_back(std::move(inputs), std::move(function));
            return;
        }
        Remains remains;
        waiting = &remains;
        inputs.clear();
        function = nullptr;
        while (!remains.empty()) {
            const auto last = std::move(remains.back());
            remains.pop_back();
        }
        waiting = nullptr;
    }
};

}  // namespace detail

namespace {

using detail::Node;
using detail::TensorAccess;

thread_local bool grad_enabled = true;

Node* node_of(const Tensor& tensor) { return TensorAccess::node(tensor).get(); }

/// One backward pass.
class Pass {
public:
    /// Finds the nodes under `outputs`, without looking into those made before `since`.
    Pass(const std::vector<Tensor>& outputs, std::int64_t since) : since_(since) {
        const auto visit = [&](const Tensor& tensor) {
            Node* node = node_of(tensor);
            if (node != nullptr && entries_.try_emplace(node).second) order_.push_back(node);
        };
        std::ranges::for_each(outputs, visit);
        for (std::size_t next = 0; next < order_.size();) {
            if (const Node* node = order_[next++]; node->birth >= since)
                std::ranges::for_each(node->inputs, visit);
        }
        std::ranges::sort(order_, {}, &Node::birth);
    }

    [[nodiscard]] const std::vector<Node*>& nodes() const { return order_; }

    void want(Node* node) { entries_[node].wanted = entries_[node].needed = true; }

    void add(const Tensor& tensor, const Tensor& cotangent) {
        Node* node = node_of(tensor);
        if (node == nullptr || !cotangent.defined()) return;
        if (cotangent.shape() != tensor.shape()) {
            throw ShapeError(message("a cotangent has the shape ", cotangent.shape(),
                                     ", but its tensor has ", tensor.shape()));
        }
        std::vector<Tensor>& sums = entries_[node].cotangents;
        sums.resize(node->outputs);
        Tensor& sum = sums[TensorAccess::output(tensor)];
        sum = sum.defined() ? sum + cotangent : cotangent;
    }

    void run() {
        for (Node* node : order_) {
            entries_[node].needed |= std::ranges::any_of(
                node->inputs, [&](const Tensor& input) { return is_needed(input); });
        }
        for (auto node = order_.rbegin(); node != order_.rend(); ++node) pull(**node);
    }

    /// Undefined if nothing arrived.
    Tensor result(Node* node, int output) {
        const std::vector<Tensor>& sums = entries_[node].cotangents;
        return sums.empty() ? Tensor() : sums[output];
    }

private:
    struct Entry {
        std::vector<Tensor> cotangents;
        bool wanted = false;  ///< by the caller
        bool needed = false;  ///< it is wanted, or leads to one that is
    };

    bool is_needed(const Tensor& tensor) const {
        const auto found = entries_.find(node_of(tensor));
        return found != entries_.end() && found->second.needed;
    }

    void pull(Node& node) {
        Entry& entry = entries_[&node];
        std::vector<bool> needed;
        for (const Tensor& input : node.inputs) needed.push_back(is_needed(input));
        if (node.birth < since_ || entry.cotangents.empty() ||
            std::ranges::count(needed, true) == 0)
            return;
        if (node.opaque_name != nullptr && grad_enabled)
            throw ArgumentError(message(node.opaque_name, " cannot be differentiated twice"));
        for (std::size_t i = 0; i < node.inputs.size(); ++i) {
            if (TensorAccess::version(node.inputs[i]) == node.versions[i]) continue;
            throw ArgumentError(
                "a tensor was written to after an operation read it, so that operation's gradient "
                "is lost");
        }
        const std::vector<Tensor> gradients =
            node.function({node.inputs, entry.cotangents, needed});
        if (gradients.size() != node.inputs.size())
            throw ArgumentError("a backward function must return one tensor for each input");
        for (std::size_t i = 0; i < gradients.size(); ++i) {
            if (needed[i]) add(node.inputs[i], gradients[i]);
        }
        if (!entry.wanted) entry.cotangents.clear();
    }

    std::int64_t since_;
    std::unordered_map<Node*, Entry> entries_;
    std::vector<Node*> order_;
};

}  // namespace

GradMode::GradMode(bool enabled) : before_(std::exchange(grad_enabled, enabled)) {}
GradMode::~GradMode() { grad_enabled = before_; }
bool GradMode::enabled() { return grad_enabled; }

Tensor Tensor::with_grad() const {
    Tensor leaf = *this;
    TensorAccess::set_node(leaf, std::make_shared<Node>());
    return leaf;
}

Tensor Tensor::grad() const { return node_ == nullptr ? Tensor() : node_->gradient; }

std::vector<Tensor> record(std::vector<Tensor> outputs, std::vector<Tensor> inputs,
                           BackwardFunction function, const char* opaque_name) {
    std::shared_ptr<Node> node;
    if (grad_enabled && std::ranges::any_of(inputs, &Tensor::requires_grad)) {
        node = std::make_shared<Node>();
        for (const Tensor& input : inputs) node->versions.push_back(TensorAccess::version(input));
        node->inputs = std::move(inputs);
        node->function = std::move(function);
        node->opaque_name = opaque_name;
        node->outputs = outputs.size();
    }
    for (int i = 0; i < std::ssize(outputs); ++i)
        TensorAccess::set_node(outputs[i], outputs[i].defined() ? node : nullptr, i);
    return outputs;
}

namespace {

std::vector<Tensor> differentiate(const std::vector<Tensor>& outputs,
                                  const std::vector<Tensor>& inputs, const GradOptions& options,
                                  std::int64_t since) {
    if (!options.cotangents.empty() && options.cotangents.size() != outputs.size()) {
        throw ArgumentError(message(outputs.size(), " outputs need as many cotangents, not ",
                                    options.cotangents.size()));
    }
    std::int64_t oldest = std::numeric_limits<std::int64_t>::max();
    for (const Tensor& input : inputs) {
        if (!input.requires_grad())
            throw ArgumentError(
                "an input is not on the tape; call with_grad() on it before computing with it");
        oldest = std::min(oldest, node_of(input)->birth);
    }
    const GradMode mode(options.create_graph);
    Pass pass(outputs, std::max(oldest, since));
    for (const Tensor& input : inputs) pass.want(node_of(input));
    for (std::size_t i = 0; i < outputs.size(); ++i)
        pass.add(outputs[i],
                 options.cotangents.empty() ? ones_like(outputs[i]) : options.cotangents[i]);
    pass.run();

    std::vector<Tensor> gradients;
    for (const Tensor& input : inputs) {
        const Tensor gradient = pass.result(node_of(input), TensorAccess::output(input));
        gradients.push_back(gradient.defined() ? gradient.contiguous() : zeros_like(input));
    }
    return gradients;
}

}  // namespace

std::vector<Tensor> grad(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                         const GradOptions& options) {
    return differentiate(outputs, inputs, options, 0);
}

detail::Captures::Captures() : since_(tick()) {}

std::vector<Tensor> detail::Captures::of(const std::vector<Tensor>& outputs) const {
    std::vector<Tensor> found;
    const auto consider = [&](const Tensor& tensor) {
        const auto same = [&](const Tensor& other) {
            return node_of(other) == node_of(tensor) &&
                   TensorAccess::output(other) == TensorAccess::output(tensor);
        };
        if (tensor.requires_grad() && node_of(tensor)->birth < since_ &&
            std::ranges::none_of(found, same))
            found.push_back(tensor);
    };
    std::ranges::for_each(outputs, consider);
    const Pass pass(outputs, since_);
    for (const Node* node : pass.nodes()) {
        if (node->birth >= since_) std::ranges::for_each(node->inputs, consider);
    }
    return found;
}

std::vector<Tensor> detail::Captures::grad(const std::vector<Tensor>& outputs,
                                           const std::vector<Tensor>& inputs,
                                           const GradOptions& options) const {
    return differentiate(outputs, inputs, options, since_);
}

void backward(const Tensor& loss) {
    if (loss.size() != 1)
        throw ShapeError(
            message("backward needs a single number, but the shape is ", loss.shape()));
    if (!loss.requires_grad())
        throw ArgumentError(
            "the loss is not on the tape: nothing that it depends on requires a gradient");
    const NoGrad no_grad;
    Pass pass({loss}, 0);
    for (Node* node : pass.nodes()) {
        if (!node->function) pass.want(node);
    }
    pass.add(loss, ones_like(loss));
    pass.run();
    for (Node* node : pass.nodes()) {
        const Tensor gradient = node->function ? Tensor() : pass.result(node, 0);
        if (!gradient.defined()) continue;
        if (node->gradient.defined()) {
            detail::map_into(node->gradient, kernels::Function::add, node->gradient, gradient);
        } else {
            node->gradient = detail::copy_of(gradient);
        }
    }
}

}  // namespace flowgpu
