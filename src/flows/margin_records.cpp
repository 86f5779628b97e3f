#include "src/flows/margin_records.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "flowgpu/error.hpp"
#include "kernels/message.hpp"

namespace flowgpu::flows {
namespace {

struct Field {
    const char* name;
    double Margin::* member;
    bool required = false;  ///< the others are saved only if some column uses them
    double least = -std::numeric_limits<double>::infinity();
};

constexpr auto fields = std::to_array<Field>({{"loc", &Margin::loc, true},
                                              {"scale", &Margin::scale, true},
                                              {"center", &Margin::center},
                                              {"width", &Margin::width, false, 0},
                                              {"unit", &Margin::unit, false, 1e-300},
                                              {"gap", &Margin::gap, false, 0},
                                              {"step", &Margin::step, false, 0},
                                              {"origin", &Margin::origin},
                                              {"least", &Margin::least},
                                              {"most", &Margin::most}});

constexpr std::array parts{std::pair{"standardization.x.", &Scalings::x},
                           std::pair{"standardization.context.", &Scalings::context}};

constexpr const char* slopes_name = "standardization.x.slopes";

Shape slopes_shape(const Scalings& scalings) {
    return {std::ssize(scalings.x.columns), std::ssize(scalings.context.columns)};
}

void take_slopes(nn::Records& records, Scalings& scalings) {
    const Shape shape = slopes_shape(scalings);
    if (!records.contains(slopes_name) || !scalings.x.fitted || shape[1] > most_slopes) return;
    const std::vector<double> values = nn::claim(records, slopes_name, shape).values;
    for (std::int64_t i = 0; i < shape[0]; ++i) {
        const std::span row(values.begin() + i * shape[1], shape[1]);
        if (std::ranges::count(row, 0) < shape[1])
            scalings.x.columns[i].slopes = {row.begin(), row.end()};
    }
}

bool is_used(const Scaling& scaling, const Field& field) {
    return std::ranges::any_of(scaling.columns, [&](const Margin& margin) {
        return margin.*field.member != Margin{}.*field.member;
    });
}

}  // namespace

Scalings take_scalings(nn::Records& records, Scalings unfitted) {
    for (const auto& [prefix, part] : parts) {
        std::vector<Margin>& columns = (unfitted.*part).columns;
        if (columns.empty() || !records.contains(message(prefix, "loc"))) continue;
        (unfitted.*part).fitted = true;
        for (const Field& field : fields) {
            const std::string name = message(prefix, field.name);
            if (!field.required && !records.contains(name)) continue;
            const std::vector<double> values =
                nn::claim(records, name, {std::ssize(columns)}).values;
            if (std::ranges::min(values) < field.least)
                throw DefinitionError(
                    message("the tensor \"", name, "\" holds a number below ", field.least));
            for (std::size_t i = 0; i < columns.size(); ++i) columns[i].*field.member = values[i];
        }
    }
    take_slopes(records, unfitted);
    return unfitted;
}

void add_scalings(nn::Records& records, const Scalings& scalings) {
    if (scalings.x.has_slopes()) {
        nn::Record& record = records[slopes_name] = {slopes_shape(scalings)};
        for (const Margin& margin : scalings.x.columns) {
            for (std::int64_t k = 0; k < record.shape[1]; ++k)
                record.values.push_back(margin.slopes.empty() ? 0 : margin.slopes[k]);
        }
    }
    for (const auto& [prefix, part] : parts) {
        const Scaling& scaling = scalings.*part;
        for (const Field& field : fields) {
            if (!scaling.fitted || (!field.required && !is_used(scaling, field))) continue;
            nn::Record& record = records[message(prefix, field.name)];
            record.shape = {std::ssize(scaling.columns)};
            for (const Margin& margin : scaling.columns)
                record.values.push_back(margin.*field.member);
        }
    }
}

bool are_plain(const Scalings& scalings) {
    return !scalings.x.has_bounds() && !scalings.x.has_slopes() &&
           std::ranges::all_of(fields, [&](const Field& field) {
               return field.required ||
                      !(is_used(scalings.x, field) || is_used(scalings.context, field));
           });
}

Scalings rounded_to(DType dtype, Scalings scalings) {
    for (Scaling* scaling : {&scalings.x, &scalings.context}) {
        for (Margin& margin : scaling->columns) {
            for (double& slope : margin.slopes) slope = rounded_to(dtype, slope);
            for (const Field& field : fields)
                margin.*field.member = rounded_to(dtype, margin.*field.member);
        }
    }
    return scalings;
}

}  // namespace flowgpu::flows
