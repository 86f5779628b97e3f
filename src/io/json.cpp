#include "src/io/json.hpp"

#include <nlohmann/json.hpp>
#include <set>

#include "flowgpu/error.hpp"
#include "kernels/message.hpp"
#include "src/io/limits.hpp"

namespace flowgpu::io {
namespace {

/// A first pass that builds nothing, and finds what the parser itself would let through.
class Checker final : public nlohmann::json_sax<Json> {
public:
    bool null() override { return true; }
    bool boolean(bool /*value*/) override { return true; }
    bool number_integer(number_integer_t /*value*/) override { return true; }
    bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
    bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
    bool string(string_t& /*value*/) override { return true; }
    bool binary(binary_t& /*value*/) override { return true; }
    bool start_object(std::size_t /*size*/) override { return open(); }
    bool start_array(std::size_t /*size*/) override { return open(); }
    bool end_object() override { return close(); }
    bool end_array() override { return close(); }

    bool key(string_t& name) override {
        if (!keys_.back().insert(name).second)
            throw DefinitionError(message("the key \"", name, "\" appears twice"));
        return true;
    }

    bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                     const Json::exception& error) override {
        const std::string_view text =
            error.what();  // "[json.exception.parse_error.101] parse error at ..."
        throw DefinitionError(message("invalid JSON: ", text.substr(text.find(' ') + 1, 300)));
    }

private:
    bool open() {
        if (keys_.size() == limits::nesting)
            throw DefinitionError(message("JSON is nested more than ", limits::nesting, " deep"));
        keys_.emplace_back();
        return true;
    }
    bool close() {
        keys_.pop_back();
        return true;
    }

    std::vector<std::set<std::string>> keys_;
};

}  // namespace

std::shared_ptr<Json> parse_json(std::string_view text) {
    if (std::ssize(text) > limits::json_bytes)
        throw DefinitionError(message("JSON is longer than ", limits::json_bytes, " bytes"));
    Checker checker;
    Json::sax_parse(text, &checker, Json::input_format_t::json, true, true);
    return std::make_shared<Json>(Json::parse(text, nullptr, true, true));
}

}  // namespace flowgpu::io
