#include "src/io/table.hpp"

#include <algorithm>

#include "flowgpu/error.hpp"
#include "kernels/message.hpp"

namespace flowgpu::io {

void TableSource::choose(const Columns& columns, const ReadOptions& options) {
    const auto offered = [&](const std::string& name) {
        return std::ranges::count(columns.names, name) == 1;
    };
    const bool by_name =
        !options.names.empty() && !columns.names.empty() &&
        (!columns.names_are_a_guess || std::ranges::all_of(options.names, offered));
    try {
        if (!options.columns.empty()) {
            chosen_ = columns.pick(options.columns);
        } else if (by_name) {
            for (const std::string& name : options.names) chosen_.push_back(columns.find(name));
        } else {
            for (int column = columns.first_is_index ? 1 : 0; column < columns.count; ++column)
                chosen_.push_back(column);
            for (const int column : columns.pick(options.excluded)) std::erase(chosen_, column);
        }
    } catch (const ArgumentError& error) {
        file_.fail(error.what());
    }
    if (options.width > 0 && width() != options.width) {
        file_.fail(message(width(), width() == 1 ? " column is " : " columns are ",
                           options.columns.empty() ? "in the file" : "picked",
                           ", where the flow needs ", options.width,
                           width() > options.width ? "; pick columns by name or number" : ""));
    }
    if (chosen_.empty())
        file_.fail(options.excluded.empty() ? "the file has no columns" : "no columns are left");

    // Names are worth remembering only if they can find the same columns again.
    if (columns.names.empty() || (columns.names_are_a_guess && !by_name && options.columns.empty()))
        return;
    for (const int column : chosen_) names_.push_back(columns.names[column]);
    std::vector<std::string> sorted = names_;
    std::ranges::sort(sorted);
    if (sorted.front().empty() || std::ranges::adjacent_find(sorted) != sorted.end())
        names_.clear();
}

}  // namespace flowgpu::io
