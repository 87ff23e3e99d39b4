#pragma once

// A model that was fitted on one tree favours that tree: its rates and frequencies do a little, and estimated
// exchangeabilities by several units of log-likelihood. So a rival that comes close gets a fit of its own.

#include <vector>

#include "engine/fit/fit.hpp"
#include "engine/search/splits.hpp"

namespace esr::inline search {

/// Tries the best tree with each of these arrangements of a region, and returns the best that comes of them.
Fit judge_regions(Executor& executor, const Alignment& alignment, Fit best, std::vector<Splits> regions);

/// The same for every tree that is one move away, until none is better.
Fit judge_neighbours(Executor& executor, const Alignment& alignment, Fit best);

}  // namespace esr::inline search
