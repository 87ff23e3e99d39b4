#include "engine/numeric/variates.hpp"

#include <cmath>

namespace esr::inline numeric {

double draw_exponential(Random& random) { return -std::log(1 - draw_uniform(random)) + 1e-300; }

// Marsaglia's polar method.
double draw_normal(Random& random) {
    for (;;) {
        const double x = 2 * draw_uniform(random) - 1, y = 2 * draw_uniform(random) - 1;
        const double square = x * x + y * y;
        if (square < 1 && square > 0) return x * std::sqrt(-2 * std::log(square) / square);
    }
}

// Marsaglia and Tsang 2000.
double draw_gamma(Random& random, double shape, double rate) {
    const double shrink = shape < 1 ? std::exp(-draw_exponential(random) / shape) : 1;
    const double d = shape + (shape < 1 ? 1 : 0) - 1.0 / 3, c = 1 / std::sqrt(9 * d);
    for (;;) {
        const double x = draw_normal(random), root = 1 + c * x, v = root * root * root;
        const double u = draw_uniform(random);
        if (v > 0 && (u < 1 - 0.0331 * x * x * x * x || std::log(u) < x * x / 2 + d * (1 - v + std::log(v))))
            return shrink * d * v / rate;
    }
}

}  // namespace esr::inline numeric
