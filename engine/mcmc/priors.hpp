#pragma once

// The priors on a tree. Each of those on lengths depends on their sum alone, within its bounds.

#include "engine/core/topology.hpp"
#include "engine/mcmc/posterior.hpp"

namespace esr::inline mcmc {

double tree_length(const Topology& topology);

double longest_allowed(const LengthPrior& prior);

inline bool is_allowed(const LengthPrior& prior, double length) {
    return length >= kShortestSampled && length <= longest_allowed(prior);
}

/// The logarithm of the density of so many lengths that sum to `total`. It ignores that they are cut off.
double log_length_prior(const LengthPrior& prior, int branches, double total);

/// The same without its constant, and its derivative by ln total.
double log_length_kernel(const LengthPrior& prior, int branches, double total);
double length_prior_slope(const LengthPrior& prior, int branches, double total);

/// ln (2n - 5)!!, for the unrooted binary trees of n tips.
double log_topologies(int tips);

}  // namespace esr::inline mcmc
