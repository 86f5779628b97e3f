#include <algorithm>
#include <cmath>
#include <iostream>
#include <numeric>

#include "kernels/message.hpp"
#include "src/cli/axes.hpp"
#include "src/cli/commands.hpp"
#include "src/flows/model.hpp"
#include "src/io/file.hpp"

namespace flowgpu::cli {
namespace {

constexpr Colour flow_colour = 0xD55E00;
constexpr Colour data_colour = 0x0072B2;
constexpr Colour guide_colour = 0x999999;
constexpr int most_features = 12;
constexpr std::int64_t draws = 200'000;

using Columns = std::vector<std::vector<double>>;

Columns columns_of(const Tensor& rows, int count) {
    Columns columns;
    for (int i = 0; rows.defined() && i < count; ++i)
        columns.push_back(slice(rows, 1, i, i + 1).to_vector());
    return columns;
}

/// What a picture is drawn from.
struct Scene {
    Flow flow;
    int shown;  ///< features
    Tensor context;
    Columns data, samples;
    std::vector<std::string> labels;
    std::vector<Interval> ranges;

    explicit Scene(const Arguments& arguments)
        : flow(load_flow(arguments, arguments.models.front())),
          shown(std::min(flow.features(), most_features)) {
        labels = flow.column_names();
        if (!arguments.input.empty()) {
            ArrayReader input = open_input(arguments, flow);
            data = columns_of(input.read(), shown);
            if (labels.empty()) labels = input.names();
        }
        if (std::optional<ArrayReader> contexts = open_context(arguments, flow))
            context = contexts->read().to(flow.device());
        const std::int64_t contexts = context.defined() ? context.shape()[0] : 1;
        if (contexts == 0) throw FileError(arguments.context + ": the file has no rows");
        samples = columns_of(
            reshape(flow.sample(kernels::ceil_div(draws, contexts), context, arguments.seed),
                    {-1, flow.features()}),
            shown);
        for (int i = 0; i < shown; ++i) {
            if (std::ssize(labels) == i) labels.push_back(message('x', i + 1));
            ranges.push_back(Interval::around((data.empty() ? samples : data)[i], 0.002));
        }
    }
};

/// The share of the rows in each cell of a grid over features `across` and `up`, by rows of cells.
/// With the two the same, it is a histogram of one.
std::vector<double> histogram(const Scene& scene, const Columns& columns, int across, int up,
                              int cells) {
    std::vector<double> shares(across == up ? cells : cells * cells);
    const std::size_t rows = columns[across].size();
    for (std::size_t row = 0; row < rows; ++row) {
        const double x = scene.ranges[across].fraction(columns[across][row]);
        const double y = across == up ? 0 : scene.ranges[up].fraction(columns[up][row]);
        if (x >= 0 && x < 1 && y >= 0 && y < 1)
            shares[static_cast<int>(y * cells) * cells + static_cast<int>(x * cells)] +=
                1.0 / static_cast<double>(rows);
    }
    return shares;
}

/// Outlines the densest cells that together hold `mass`, by marching squares.
void draw_contour(const Axes& axes, const std::vector<double>& shares, int cells, double mass,
                  Interval x, Interval y) {
    std::vector<double> sorted = shares;
    std::ranges::sort(sorted, std::greater{});
    double level = 0;
    for (std::size_t i = 0; i < sorted.size() && mass > 0; ++i) mass -= level = sorted[i];
    for (int square = 0; square < (cells - 1) * (cells - 1); ++square) {
        const auto corner = [&](int k) {
            return std::pair(square % (cells - 1) + (k + 1) / 2 % 2,
                             square / (cells - 1) + k / 2 % 2);
        };
        std::vector<Point> crossings;
        for (int side = 0; side < 4; ++side) {
            const auto [ax, ay] = corner(side);
            const auto [bx, by] = corner(side + 1);
            const double a = shares[ay * cells + ax] - level;
            const double b = shares[by * cells + bx] - level;
            if ((a > 0) == (b > 0)) continue;
            crossings.push_back({x.at((std::lerp(ax, bx, a / (a - b)) + 0.5) / cells),
                                 y.at((std::lerp(ay, by, a / (a - b)) + 0.5) / cells)});
            if (crossings.size() == 2) axes.curve(std::exchange(crossings, {}), flow_colour, 1.3);
        }
    }
}

void draw_pair(Canvas& canvas, const Scene& scene, int across, int up, Point corner, double side) {
    const int cells = static_cast<int>(std::min(side / 4, 64.0));
    const Interval x = scene.ranges[across];
    const bool has_data = !scene.data.empty();
    const std::vector<double> drawn = histogram(scene, scene.samples, across, up, cells);
    const std::vector<double> shaded =
        has_data ? histogram(scene, scene.data, across, up, cells) : drawn;
    const double peak = std::max({std::ranges::max(drawn), std::ranges::max(shaded), 1e-9});
    const Interval y = across == up ? Interval{0, 1.1 * peak} : scene.ranges[up];
    const Axes axes(canvas, corner, {side, side}, x, y);
    const Colour shade = has_data ? data_colour : flow_colour;

    std::vector<Point> outline;
    for (int cell = 0; cell < std::ssize(shaded); ++cell) {
        const int line = cell / cells;
        const Point low{x.at(1.0 * (cell % cells) / cells), y.at(1.0 * line / cells)};
        const Point high{x.at((cell % cells + 1.0) / cells),
                         across == up ? shaded[cell] : y.at((line + 1.0) / cells)};
        if (shaded[cell] > 0)
            axes.box(low, high, shade, across == up ? 0.4 : 0.85 * std::sqrt(shaded[cell] / peak));
        outline.insert(outline.end(), {{low.x, drawn[cell]}, {high.x, drawn[cell]}});
    }
    if (across == up) {
        axes.curve(outline, flow_colour, 1.5);
    } else {
        for (const double mass : {0.5, 0.9}) draw_contour(axes, drawn, cells, mass, x, y);
    }
    axes.frame(up + 1 == scene.shown ? scene.labels[across] : "",
               across == 0 && up > 0 ? scene.labels[up] : "");
}

std::string corner_plot(const Scene& scene, const std::filesystem::path& path) {
    const int side = std::max(150, 640 / scene.shown);
    const int span = scene.shown * (side + 8);
    const auto canvas = Canvas::for_file(path, span + 100, span + 100);
    for (int up = 0; up < scene.shown; ++up) {
        for (int across = 0; across <= up; ++across)
            draw_pair(*canvas, scene, across, up,
                      {85.5 + across * (side + 8), 45.5 + up * (side + 8)}, side);
    }
    canvas->text({86, 22}, scene.shown > 1 ? "flow (lines enclose 50% and 90%)" : "flow",
                 flow_colour, Canvas::Anchor::start, false);
    if (!scene.data.empty())
        canvas->text({span + 77.0, 22}, "data", data_colour, Canvas::Anchor::end, false);
    return canvas->encode();
}

/// Each feature's map and the ladj, along the line on which the others stay in the middle.
std::string spline_plot(const Scene& scene, const std::filesystem::path& path) {
    constexpr int points = 1000;
    constexpr Point size{420, 300};
    const Flow& flow = scene.flow;
    const auto canvas = Canvas::for_file(path, 1040, 20 + 370 * scene.shown);
    const flows::Scaling scaling = flow.model().scaling();
    const auto& layers = flow.model().recipe().layers;
    const double bound = layers.empty() ? 0 : layers.front().spline_bound;
    const Tensor context = scene.context.defined() ? slice(scene.context, 0, 0, 1) : Tensor();
    const Tensor middle = mean(reshape(flow.sample(1000, context), {-1, flow.features()}), 0);

    for (int i = 0; i < scene.shown; ++i) {
        const auto in_data_units = [&](double u) {
            return scaling.loc.empty() ? u : scaling.loc[i] + scaling.scale[i] * u;
        };
        const Interval range =
            bound > 0 ? Interval{in_data_units(-1.3 * bound), in_data_units(1.3 * bound)}
                      : scene.ranges[i];
        const Tensor x = broadcast_to(middle, {points, flow.features()}).clone();
        slice(x, 1, i, i + 1)
            .copy_from(reshape(linspace(range.low, range.high, points), {points, 1}));
        const Mapped mapped = flow.forward(x, context);
        for (const bool ladj : {false, true}) {
            const std::vector<double> values =
                (ladj ? mapped.ladj : slice(mapped.value, 1, i, i + 1)).to_vector();
            const Interval heights = Interval::around(values, 0);
            const Axes axes(*canvas, {ladj ? 600.5 : 85.5, 25.5 + 370 * i}, size, range, heights);
            for (const double edge : {-bound, bound}) {
                if (bound > 0)
                    axes.dashes({in_data_units(edge), heights.low},
                                {in_data_units(edge), heights.high}, flow_colour);
            }
            if (!ladj && scaling.loc.empty())
                axes.dashes({range.low, range.low}, {range.high, range.high}, guide_colour);
            std::vector<Point> curve(points);
            for (int k = 0; k < points; ++k) curve[k] = {range.at(k / (points - 1.0)), values[k]};
            axes.curve(curve, data_colour, 1.8);
            axes.frame(scene.labels[i], ladj ? "log |det dz/dx|" : message('z', i + 1));
        }
    }
    return canvas->encode();
}

}  // namespace

int plot(const Arguments& arguments) {
    const NoGrad no_grad;
    Canvas::for_file(arguments.output, 1, 1);
    io::OutputFile file(arguments.output);
    const Scene scene(arguments);
    const bool spline = arguments.plot_kind.empty()
                            ? scene.flow.features() == 1 && arguments.input.empty()
                            : arguments.plot_kind == "spline";
    file.write(spline ? spline_plot(scene, arguments.output)
                      : corner_plot(scene, arguments.output));
    file.commit();
    if (scene.shown < scene.flow.features())
        std::cerr << "flowgpu: the picture shows the first " << scene.shown << " features\n";
    return success;
}

}  // namespace flowgpu::cli
