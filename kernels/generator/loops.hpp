#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

namespace flowgpu::kernels::generator {

/// Lists of integers that the code looks things up in, as one array.
class Tables {
public:
    /// Returns where the list starts. Equal lists are kept once.
    int add(const std::vector<int>& list) {
        const auto [entry, is_new] = known_.emplace(list, static_cast<int>(all_.size()));
        if (is_new) all_.insert(all_.end(), list.begin(), list.end());
        return entry->second;
    }

    [[nodiscard]] const std::vector<int>& all() const { return all_; }

private:
    std::vector<int> all_;
    std::map<std::vector<int>, int> known_;
};

/// A finished statement. Each '@' in its text stands for the next of its numbers. The other members
/// are as in Statement.
struct Line {
    std::string text;
    std::vector<int> numbers;
    int cost = 0;
    int nesting = 0;
    int trips = 1;
};

struct Printed {
    std::string text;
    int cost = 0;
};

/// Prints lines, with a loop for each stretch that repeats but for its numbers. Written out, a flow
/// would outgrow the instruction cache and compile for minutes. A line that makes a loop ends in a
/// comment with its count.
Printed print_with_loops(std::span<const Line> lines, Tables& tables);

}  // namespace flowgpu::kernels::generator
