// Densities integrate to 1, and draws follow them.

#include <algorithm>
#include <map>
#include <numeric>

#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

const std::map<std::string, std::string> presets{
    {"NICE", ""},
    {"RealNVP", ""},
    {"MAF", ""},
    {"NSF", ""},
    {"NCSF", ""},
    {"SOSPF", ""},
    {"BPF", ""},
    {"GF", ""},
    {"GMM", ""},
    {"NAF", R"(, "signal": 2, "network": {"hidden_features": [4]})"},
    {"UNAF", R"(, "transforms": 2, "signal": 2, "network": {"hidden_features": [4]})"},
    {"CNF", R"(, "rtol": 1e-4)"}};

std::vector<std::string> preset_names() {
    std::vector<std::string> names;
    for (const auto& [name, keys] : presets) names.push_back(name);
    return names;
}

class Densities : public CaseTest {
protected:
    /// Midpoints that crowd where the draws are, and the width of each one's cell.
    struct Axis {
        std::vector<double> edges, points;

        Axis(std::vector<double> draws, int cells, bool angle) {
            std::ranges::sort(draws);
            const double middle = draws[draws.size() / 2];
            const double scale = draws[draws.size() * 3 / 4] - draws[draws.size() / 4];
            const double low = std::asinh(2 * (draws.front() - middle) / scale);
            const double high = std::asinh(2 * (draws.back() - middle) / scale);
            for (int i = 0; i <= cells; ++i)
                edges.push_back(angle ? 3.1416 * (2.0 * i / cells - 1)
                                      : middle + scale * std::sinh(low + (high - low) * i / cells));
            for (int i = 0; i < cells; ++i) points.push_back((edges[i] + edges[i + 1]) / 2);
        }
        [[nodiscard]] double width(std::size_t cell) const { return edges[cell + 1] - edges[cell]; }
    };

    void check(int features, int cells, double limit) const {
        const Flow flow =
            make_flow(message(R"({"type": ")", name(),
                              R"(", "context": 1, "hidden_features": [8], "features": )", features,
                              presets.at(name()), '}'),
                      1);
        const Tensor context = tensor({0.5});
        const std::vector<double> draws =
            flow.sample(emulated() ? 1000 : 20000, context).to_vector();
        std::vector<std::vector<double>> columns(features);
        for (std::size_t i = 0; i < draws.size(); ++i) columns[i % features].push_back(draws[i]);
        std::vector<Axis> axes;
        for (const auto& column : columns) axes.emplace_back(column, cells, name() == "NCSF");

        const int points = features == 1 ? cells : cells * cells;
        const auto cell_of = [&](int point, int axis) {
            return axis == 0 ? point % cells : point / cells;
        };
        std::vector<double> grid;
        for (int i = 0; i < points * features; ++i)
            grid.push_back(axes[i % features].points[cell_of(i / features, i % features)]);
        std::vector<double> mass =
            flow.log_prob(tensor(grid, {points, features}), context).to_vector();
        for (int point = 0; point < points; ++point) {
            mass[point] = std::exp(mass[point]) * axes[0].width(cell_of(point, 0)) *
                          (features == 1 ? 1 : axes[1].width(cell_of(point, 1)));
        }
        EXPECT_NEAR(std::accumulate(mass.begin(), mass.end(), 0.0), 1, limit);

        for (int axis = 0; axis < features; ++axis) {
            std::vector<double> cdf(cells + 1);
            for (int point = 0; point < points; ++point)
                cdf[cell_of(point, axis) + 1] += mass[point];
            std::partial_sum(cdf.begin(), cdf.end(), cdf.begin());
            const std::vector<double>& edges = axes[axis].edges;
            EXPECT_LT(
                kolmogorov_smirnov(columns[axis],
                                   [&](double x) {
                                       const std::size_t cell =
                                           std::ranges::upper_bound(edges, x) - edges.begin() - 1;
                                       return std::lerp(cdf[cell], cdf[cell + 1],
                                                        (x - edges[cell]) / axes[axis].width(cell));
                                   }),
                1.95)
                << "axis " << axis;
        }
    }
};

FOR_EACH_CASE(Densities, preset_names());

TEST_P(Densities, InOneDimension) { check(1, emulated() ? 500 : 4000, 2e-3); }

TEST_P(Densities, InTwoDimensions) { emulated() ? check(2, 96, 2e-2) : check(2, 400, 2e-3); }

}  // namespace
}  // namespace flowgpu::testing
