#pragma once

// Parts with lengths of their own share only the topology, so each is fitted by itself.

#include "engine/core/parts.hpp"
#include "engine/fit/fit.hpp"

namespace esr::inline fit {

/// One block's columns and model. Its lengths start from the tree's.
Problem part_problem(const Problem& problem, int block);

/// What a fit holds of one block, on that block's lengths. The log-likelihood is not set.
Fit part_fit(const Fit& whole, int block);

/// Fits each part with `fit_one`. The tree gets the parts' mean lengths, weighted by their columns, over
/// those that have residues on both sides of a branch.
Fit fit_unlinked(const Problem& problem, const std::function<Fit(const Problem& part)>& fit_one);

}  // namespace esr::inline fit
