#include <algorithm>
#include <nlohmann/json.hpp>

#include "flowgpu/error.hpp"
#include "flowgpu/train.hpp"
#include "kernels/message.hpp"
#include "src/io/json.hpp"

namespace flowgpu {

Flow flow_for(std::string_view definition, const Data& data, const FlowOptions& options) {
    if (data.x.rank() != 2)
        throw ShapeError(
            message("the data has the shape ", data.x.shape(), ", but must have (rows, features)"));
    const bool is_name = !definition.empty() && std::ranges::all_of(definition, [](char letter) {
        return std::isalpha(static_cast<unsigned char>(letter)) != 0;
    });
    io::Json json = is_name ? io::Json{{"type", definition}} : *io::parse_json(definition);
    if (json.is_object() && json["features"].is_null()) json["features"] = data.x.shape()[1];
    if (json.is_object() && json["context"].is_null() && data.context.rank() > 0)
        json["context"] = data.context.shape()[-1];
    return Flow::from_json(json.dump(), options);
}

}  // namespace flowgpu
