#include <algorithm>
#include <cmath>
#include <iostream>
#include <numeric>

#include "kernels/message.hpp"
#include "src/cli/scene.hpp"
#include "src/flows/model.hpp"
#include "src/io/file.hpp"

namespace flowgpu::cli {
namespace {

constexpr Colour flow_colour = 0xD55E00;
constexpr Colour data_colour = 0x0072B2;
constexpr Colour guide_colour = 0x999999;
/// The share of the rows in each cell of a grid over features `across` and `up`, by rows of cells.
/// With the two the same, it is a histogram of one.
std::vector<double> histogram(const Scene& scene, const Scene::Columns& columns, int across, int up,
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
    // A histogram has a logarithmic height, down to where a single row of data shows.
    const double rarest =
        std::min(0.3 / static_cast<double>((has_data ? scene.data : scene.samples)[0].size() + 1),
                 peak / 10);
    const auto height = [&](double share) { return std::log(std::max(share, rarest)); };
    const Interval y = across == up ? Interval{height(0), height(1.5 * peak)} : scene.ranges[up];
    const Axes axes(canvas, corner, {side, side}, x, y);
    const Colour shade = has_data ? data_colour : flow_colour;

    std::vector<Point> outline;
    for (int cell = 0; cell < std::ssize(shaded); ++cell) {
        const int line = cell / cells;
        const Point low{x.at(1.0 * (cell % cells) / cells), y.at(1.0 * line / cells)};
        const Point high{x.at((cell % cells + 1.0) / cells),
                         across == up ? height(shaded[cell]) : y.at((line + 1.0) / cells)};
        if (shaded[cell] > 0)
            axes.box(low, high, shade,
                     across == up ? 0.4 : 0.15 + 0.7 * std::sqrt(shaded[cell] / peak));
        outline.insert(outline.end(),
                       {{low.x, height(drawn[cell])}, {high.x, height(drawn[cell])}});
    }
    if (across == up) {
        axes.curve(outline, flow_colour, 1.5);
    } else {
        for (const double mass : {0.5, 0.9, 0.99}) draw_contour(axes, drawn, cells, mass, x, y);
    }
    axes.frame(up + 1 == scene.size() ? scene.labels[across] : "",
               across == 0 && up > 0 ? scene.labels[up] : "");
}

std::string corner_plot(const Scene& scene, const std::filesystem::path& path) {
    const int side = std::max(150, 640 / scene.size());
    const int span = scene.size() * (side + 8);
    double left = 40;
    for (const Interval& range : scene.ranges)
        left = std::max(left, 6 + room_beside(*Canvas::for_file(path, 1, 1), range, side));
    const auto canvas = Canvas::for_file(path, static_cast<int>(left) + span + 15, span + 120);
    for (int up = 0; up < scene.size(); ++up) {
        for (int across = 0; across <= up; ++across)
            draw_pair(*canvas, scene, across, up,
                      {left + 0.5 + across * (side + 8), 65.5 + up * (side + 8)}, side);
    }
    canvas->text({left, 22}, scene.size() > 1 ? "flow (lines enclose 50%, 90% and 99%)" : "flow",
                 flow_colour, Canvas::Anchor::start, false);
    canvas->text({left, 44}, "histograms have a logarithmic height", guide_colour,
                 Canvas::Anchor::start, false);
    if (!scene.data.empty())
        canvas->text({left + span - 8, 22}, "data", data_colour, Canvas::Anchor::end, false);
    return canvas->encode();
}

/// Each feature's map and the ladj, along the line on which the others stay in the middle.
std::string spline_plot(const Scene& scene, const std::filesystem::path& path) {
    constexpr int points = 1000;
    constexpr Point size{420, 300};
    const Flow& flow = scene.flow;
    const auto canvas = Canvas::for_file(path, 1160, 20 + 370 * scene.size());
    const flows::Scaling& scaling = flow.model().scalings().x;
    const auto& layers = flow.model().recipe().layers;
    const double bound = layers.empty() ? 0 : layers.front().spline_bound;
    const Tensor context = scene.context.defined() ? slice(scene.context, 0, 0, 1) : Tensor();
    const Tensor middle = mean(reshape(flow.sample(1000, context), {-1, flow.features()}), 0);

    for (int i = 0; i < scene.size(); ++i) {
        const int feature = scene.shown[i];
        const flows::Margin& margin = scaling.columns[feature];
        const double shift = margin.slopes.empty()
                                 ? 0
                                 : std::inner_product(margin.slopes.begin(), margin.slopes.end(),
                                                      context.to_vector().begin(), 0.0);
        const auto in_data_units = [&](double u) { return shift + margin.restore(u); };
        Interval range = scene.ranges[i];
        if (bound > 0) {
            range.low = in_data_units(-1.3 * bound);
            range.high = in_data_units(1.3 * bound);
        }
        std::vector<double> along(points);
        for (int k = 0; k < points; ++k) along[k] = range.at(k / (points - 1.0));
        const Tensor x = broadcast_to(middle, {points, flow.features()}).clone();
        slice(x, 1, feature, feature + 1).copy_from(Tensor::view(along.data(), {points, 1}));
        const Mapped mapped = flow.forward(x, context);
        for (const bool ladj : {false, true}) {
            const std::vector<double> values =
                (ladj ? mapped.ladj : slice(mapped.value, 1, feature, feature + 1)).to_vector();
            Interval heights = Interval::around(values);
            if (ladj) heights = {heights.low - 0.01, heights.high + 0.01};  // it may be constant
            const Axes axes(*canvas, {ladj ? 715.5 : 140.5, 25.5 + 370 * i}, size, range, heights);
            for (const double edge : {-bound, bound}) {
                if (bound > 0)
                    axes.dashes({in_data_units(edge), heights.low},
                                {in_data_units(edge), heights.high}, flow_colour);
            }
            if (!ladj && scaling.is_identity() && range.width == 0)
                axes.dashes({range.low, range.low}, {range.high, range.high}, guide_colour);
            std::vector<Point> curve(points);
            for (int k = 0; k < points; ++k) curve[k] = {along[k], values[k]};
            axes.curve(curve, data_colour, 1.8);
            axes.frame(scene.labels[i], ladj ? "log |det dz/dx|" : message('z', feature + 1));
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
    if (scene.dropped > 0)
        std::cerr << "flowgpu: " << scene.dropped << " rows were dropped for missing cells\n";
    if (scene.is_cut_short)
        std::cerr << "flowgpu: the picture shows the first " << scene.size()
                  << " features; pick others with --show\n";
    return success;
}

}  // namespace flowgpu::cli
