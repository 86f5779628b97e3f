#include "src/flows/options.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "flowgpu/error.hpp"
#include "kernels/message.hpp"

namespace flowgpu::flows {

using io::Json;

namespace {

constexpr std::size_t longest_quote = 60;
constexpr Options::Range finite{-1e38, 1e38};

std::string lower_case(std::string text) {
    for (char& letter : text)
        letter = static_cast<char>(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
    return text;
}

/// Levenshtein's distance.
std::size_t edits(const std::string& a, const std::string& b) {
    std::vector<std::size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
        std::size_t diagonal = row[0]++;
        for (std::size_t j = 1; j < row.size(); ++j) {
            diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1,
                                                       diagonal + (letter == b[j - 1] ? 0 : 1)}));
        }
    }
    return row.back();
}

const std::string& nearest(const std::string& word, const std::vector<std::string>& candidates) {
    const std::string start = lower_case(word.substr(0, longest_quote));
    return *std::ranges::min_element(candidates, {}, [&](const std::string& candidate) {
        const std::string name = lower_case(candidate);
        return name.starts_with(start) ? 0 : edits(start, name);
    });
}

std::string quote(const Json& value) {
    const std::string text = value.dump(-1, ' ', true, Json::error_handler_t::replace);
    return text.size() > longest_quote ? text.substr(0, longest_quote) + "..." : text;
}

}  // namespace

std::string Options::read(const Json& root, const Reader& reader) {
    Json resolved;
    Options(root, resolved, "").read_with(reader);
    return resolved.dump();
}

void Options::read_with(const Reader& reader) {
    if (!given_->is_object()) fail("", "must be an object, not " + quote(*given_));
    *resolved_ = Json::object();
    reader(*this);
    for (const auto& [key, value] : given_->items()) {
        if (std::ranges::find(known_, key) != known_.end()) continue;
        fail("",
             message("unknown key ", quote(key),
                     known_.empty() ? "" : "; did you mean " + quote(nearest(key, known_)) + "?"));
    }
}

void Options::fail(const std::string& key, const std::string& cause) const {
    const std::string path = key.empty() ? path_ : path_ + '/' + key;
    throw DefinitionError(message(path.empty() ? "/" : path, ": ", cause));
}

bool Options::has(const std::string& key) const {
    known_.push_back(key);
    return given_->contains(key) && !given_->at(key).is_null();
}

const Json* Options::find(const std::string& key, bool optional) {
    if (has(key)) return &given_->at(key);
    if (optional) return nullptr;
    for (const auto& [other, value] : given_->items()) {
        if (other != key && other.size() < longest_quote && edits(lower_case(other), key) <= 2) {
            fail("", message("unknown key ", quote(other), "; did you mean ", quote(key), "?"));
        }
    }
    fail("", message("the key ", quote(key), " is missing"));
}

double Options::checked(const std::string& key, const Json& value, Range range, bool whole) const {
    const double number = value.is_number() ? value.get<double>() : std::nan("");
    if (number >= range.low && number <= range.high && (!whole || number == std::floor(number)))
        return number;
    fail(key, message("must be a ", whole ? "whole " : "", "number from ", range.low, " to ",
                      range.high, ", not ", quote(value)));
}

int Options::integer(const std::string& key, std::optional<int> fallback, Range range) {
    const Json* value = find(key, fallback.has_value());
    const int result = value == nullptr ? fallback.value_or(0)
                                        : static_cast<int>(checked(key, *value, range, true));
    (*resolved_)[key] = result;
    return result;
}

double Options::number(const std::string& key, std::optional<double> fallback, Range range) {
    const Json* value = find(key, fallback.has_value());
    const double result =
        value == nullptr ? fallback.value_or(0) : checked(key, *value, range, false);
    (*resolved_)[key] = result;
    return result;
}

bool Options::flag(const std::string& key, bool fallback) {
    const Json* value = find(key, true);
    if (value != nullptr && !value->is_boolean())
        fail(key, "must be true or false, not " + quote(*value));
    const bool result = value == nullptr ? fallback : value->get<bool>();
    (*resolved_)[key] = result;
    return result;
}

std::size_t Options::choice(const std::string& key, const char* fallback,
                            const std::vector<std::string>& names) {
    const Json* value = find(key, fallback != nullptr);
    if (value != nullptr && !value->is_string())
        fail(key, "must be a string, not " + quote(*value));
    const std::string given = value == nullptr ? fallback : value->get<std::string>();
    const auto found = std::ranges::find(names, lower_case(given), lower_case);
    if (found == names.end()) {
        std::string all;
        for (const std::string& name : names) all += (all.empty() ? "" : ", ") + name;
        fail(key, message("unknown ", key, ' ', quote(given), "; did you mean ",
                          quote(nearest(given, names)), "? The choices are ", all));
    }
    (*resolved_)[key] = *found;
    return found - names.begin();
}

std::vector<int> Options::integers(const std::string& key,
                                   const std::optional<std::vector<int>>& fallback, Range range,
                                   Range lengths) {
    const Json* value = find(key, fallback.has_value());
    std::vector<int> result;
    if (value == nullptr) {
        result = fallback.value_or(result);
    } else {
        const auto length = static_cast<double>(value->size());
        if (!value->is_array() || length < lengths.low || length > lengths.high) {
            fail(key, message("must be a list of ", lengths.low == lengths.high ? "" : "at most ",
                              lengths.high, " numbers, not ", quote(*value)));
        }
        for (const Json& item : *value) {
            const Json number =
                item.is_boolean() && range.high == 1 ? Json(item.get<bool>() ? 1 : 0) : item;
            result.push_back(
                static_cast<int>(checked(message(key, '/', result.size()), number, range, true)));
        }
    }
    (*resolved_)[key] = result;
    return result;
}

std::vector<double> Options::numbers(const std::string& key, double fallback, int count) {
    const Json* value = find(key, true);
    if (value == nullptr || !value->is_array()) {
        std::vector<double> same(count, number(key, fallback, finite));
        return same;
    }
    if (std::ssize(*value) != count)
        fail(key, message("must be one number or a list of ", count, ", not of ", value->size()));
    std::vector<double> result;
    for (const Json& item : *value)
        result.push_back(checked(message(key, '/', result.size()), item, finite, false));
    (*resolved_)[key] = result;
    return result;
}

std::vector<double> Options::optional_numbers(const std::string& key, double absent, int count) {
    std::vector<double> result(count, absent);
    if (!has(key)) return result;
    const Json& value = given_->at(key);
    if (!value.is_array() || std::ssize(value) != count) return numbers(key, absent, count);
    for (int i = 0; i < count; ++i) {
        if (!value[i].is_null()) result[i] = checked(message(key, '/', i), value[i], finite, false);
    }
    if (std::ranges::count(result, absent) < count) (*resolved_)[key] = value;
    return result;
}

nn::Mask Options::mask(const std::string& key, int rows) {
    const Json& value = *find(key, false);
    const auto is_row = [&](const Json& row) {
        return row.is_array() && row.size() == value[0].size();
    };
    if (!value.is_array() || std::ssize(value) != rows || !std::ranges::all_of(value, is_row)) {
        fail(key, message("must be a list of ", rows, " equally long lists"));
    }
    (*resolved_)[key] = value;
    return {rows, static_cast<int>(value[0].size()), [&](int row, int column) {
                const Json& cell = value[row][column];
                if (cell.is_boolean()) return cell.get<bool>();
                if (cell != 0 && cell != 1)
                    fail(message(key, '/', row, '/', column), "must be 0 or 1, not " + quote(cell));
                return cell == 1;
            }};
}

void Options::object(const std::string& key, const char* fallback, const Reader& reader) {
    const Json* value = find(key, fallback != nullptr);
    const std::shared_ptr<Json> standard = value == nullptr ? io::parse_json(fallback) : nullptr;
    Options(value == nullptr ? *standard : *value, (*resolved_)[key], path_ + '/' + key)
        .read_with(reader);
}

void Options::objects(const std::string& key, int most, const Reader& reader) {
    const Json& value = *find(key, false);
    if (!value.is_array() || std::ssize(value) > most)
        fail(key, message("must be a list of at most ", most, " objects"));
    Json& list = (*resolved_)[key] = Json::array();
    for (const Json& item : value) {
        const std::string path = message(path_, '/', key, '/', list.size());
        Options(item, list.emplace_back(), path).read_with(reader);
    }
}

}  // namespace flowgpu::flows
