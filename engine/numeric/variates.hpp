#pragma once

#include "engine/core/random.hpp"

namespace esr::inline numeric {

/// With mean 1.
double draw_exponential(Random& random);
double draw_normal(Random& random);
/// With mean shape / rate.
double draw_gamma(Random& random, double shape, double rate);

}  // namespace esr::inline numeric
