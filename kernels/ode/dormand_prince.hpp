#pragma once

#include <array>

#include "kernels/ode/solver.hpp"

namespace flowgpu::kernels {

/// Dormand and Prince's 5(4) pair (1980) with its dense output of order 4, and the three-point
/// Gauss-Legendre rule.
constexpr Tableau dormand_prince() {
    Tableau tableau{
        .stages = {{{}, 0},
                   {{1.0 / 5}, 1.0 / 5},
                   {{3.0 / 40, 9.0 / 40}, 3.0 / 10},
                   {{44.0 / 45, -56.0 / 15, 32.0 / 9}, 4.0 / 5},
                   {{19372.0 / 6561, -25360.0 / 2187, 64448.0 / 6561, -212.0 / 729}, 8.0 / 9},
                   {{9017.0 / 3168, -355.0 / 33, 46732.0 / 5247, 49.0 / 176, -5103.0 / 18656}, 1},
                   {{35.0 / 384, 0, 500.0 / 1113, 125.0 / 192, -2187.0 / 6784, 11.0 / 84}, 1}},
        .error = {{71.0 / 57600, 0, -71.0 / 16695, 71.0 / 1920, -17253.0 / 339200, 22.0 / 525,
                   -1.0 / 40},
                  1},
        .node_weights = {5.0 / 18, 8.0 / 18, 5.0 / 18}};

    constexpr std::array quartic{-12715105075.0 / 11282082432,  0.0,
                                 87487479700.0 / 32700410799,   -10690763975.0 / 1880347072,
                                 701980252875.0 / 199316789632, -1453857185.0 / 822651844,
                                 69997945.0 / 29380423};
    constexpr double spread = 0.38729833462074168852;  // sqrt(15) / 10
    for (int node = 0; node < Tableau::nodes; ++node) {
        const double u = 0.5 + (node - 1) * spread;
        tableau.node_points[node].fraction = u;
        for (int j = 0; j < Combination::slopes; ++j) {
            // Hermite's cubic through both ends and their slopes, and a quartic that vanishes
            // there.
            const double whole = tableau.stages[6].weights[j];
            const double first = (j == 0 ? 1 : 0) - whole;
            const double last = whole - (j == 6 ? 1 : 0) - first;
            tableau.node_points[node].weights[j] =
                u * (whole + (1 - u) * (first + u * (last + (1 - u) * quartic[j])));
        }
    }
    return tableau;
}

}  // namespace flowgpu::kernels
