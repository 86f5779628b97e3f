#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "src/io/json.hpp"
#include "src/nn/masks.hpp"

namespace flowgpu::flows {

/// Reads one object of a definition, strictly. Every value that is read, given or default, is also
/// written to a second object, which so becomes the definition with its defaults spelled out.
/// A null counts as left out. Errors are DefinitionError, and start with the JSON path.
class Options {
public:
    struct Range {
        double low, high;  ///< both allowed
    };
    using Reader = std::function<void(Options&)>;

    /// Reads the root object of a definition, and returns it with the defaults, as text.
    static std::string read(const io::Json& root, const Reader& reader);

    [[nodiscard]] bool has(const std::string& key) const;

    // Without a fallback, the key is required.
    int integer(const std::string& key, std::optional<int> fallback, Range range);
    double number(const std::string& key, std::optional<double> fallback, Range range);
    bool flag(const std::string& key, bool fallback);
    /// The position of the value among `names`, whatever its letter case.
    std::size_t choice(const std::string& key, const char* fallback,
                       const std::vector<std::string>& names);

    /// A list whose length is in `lengths`. Booleans count as 0 and 1.
    std::vector<int> integers(const std::string& key,
                              const std::optional<std::vector<int>>& fallback, Range range,
                              Range lengths);
    /// A list of `count` numbers, or one number for all.
    std::vector<double> numbers(const std::string& key, double fallback, int count);
    /// The same for a key that may be left out, and whose list may hold nulls. Both give `absent`.
    std::vector<double> optional_numbers(const std::string& key, double absent, int count);
    /// A list of `rows` equally long lists of 0 and 1.
    nn::Mask mask(const std::string& key, int rows);

    /// `fallback` is JSON text, or null if the key is required.
    void object(const std::string& key, const char* fallback, const Reader& reader);
    void objects(const std::string& key, int most, const Reader& reader);

    /// An empty key blames the object itself.
    [[noreturn]] void fail(const std::string& key, const std::string& cause) const;

private:
    Options(const io::Json& given, io::Json& resolved, std::string path)
        : given_(&given), resolved_(&resolved), path_(std::move(path)) {}

    void read_with(const Reader& reader);
    /// The given value. If there is none: null where `optional`, else an error.
    const io::Json* find(const std::string& key, bool optional);
    [[nodiscard]] double checked(const std::string& key, const io::Json& value, Range range,
                                 bool whole) const;

    const io::Json* given_;
    io::Json* resolved_;
    std::string path_;
    mutable std::vector<std::string> known_;  ///< the keys that were asked for
};

/// The `choice` of "type" among a table of rows that each have a `name`.
template <class Table>
const auto& choose_type(Options& options, const Table& table) {
    std::vector<std::string> names;
    for (const auto& row : table) names.emplace_back(row.name);
    return table[options.choice("type", nullptr, names)];
}

}  // namespace flowgpu::flows
