#pragma once

// How well some runs have sampled one quantity, after Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021),
// Bayesian Analysis 16:667. Each run is split in halves, so that a drift shows even in a single run.

#include <vector>

namespace esr::inline mcmc {

/// One quantity by run and sample. All runs are of one length.
using Draws = std::vector<std::vector<double>>;

// These three are NaN where the draws are constant or not finite, or a run has under twelve.

/// The effective size of all runs together, for the mean. It is `ess_basic` in R's package posterior.
double effective_size(const Draws& draws);
/// The same for the normal scores of the draws' ranks, which heavy tails cannot upset: `ess_bulk`.
double bulk_effective_size(const Draws& draws);
/// The greater of the split R-hats of those scores, and of those of the distances from the median: `rhat`.
double r_hat(const Draws& draws);

/// A distribution, from one draw or more.
struct Marginal {
    double mean = 0, sd = 0, median = 0;
    double low = 0, high = 0;  ///< The shortest interval that holds 95% of the draws: the HPD interval.
};
Marginal marginal_of(std::vector<double> draws);

/// The runs one after another.
std::vector<double> pooled(const Draws& draws);

}  // namespace esr::inline mcmc
