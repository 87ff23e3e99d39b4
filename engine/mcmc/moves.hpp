#pragma once

// The moves of a chain. Each alone leaves the posterior unchanged.

#include "engine/mcmc/chain.hpp"

namespace esr::inline mcmc {

/// Draws the length of each branch given all else, in one walk round the tree. With `interchanges`, each
/// inner branch draws one of its three topologies together with its length.
void sweep_branches(Chain& chain, bool interchanges);

/// Offers another place to about `count` neighbouring subtrees.
void regraft_some(Chain& chain, int count);

/// The same for those on long branches, with the rates summed over. Among few sequences, a column's rate
/// depends on where such a branch stands, so the drawn rates would hold it there. Only for a chain that is
/// not heated.
void regraft_long_branches(Chain& chain);

/// What `move_values` learns during the tuning.
struct StepSizes {
    double step = 0.5;
    /// The inverse variance of each value's coordinate, and then of the logarithm of each tree's length.
    std::vector<double> precisions;
};
StepSizes first_step_sizes(const Position& position);

/// Hamiltonian Monte Carlo on the models' values and the trees' lengths as a whole. In a generation before
/// `kTuningGenerations` it also adjusts the sizes.
bool move_values(Chain& chain, StepSizes& sizes, int generation);

/// Offers each model another of the posterior's matrices.
void move_matrices(Chain& chain);

/// Whether a generation may call `regraft_long_branches`.
bool sums_rates_for_regrafts(const Posterior& posterior);

/// All the moves that the posterior allows.
void run_generation(Chain& chain, StepSizes& sizes, int generation);

/// Proportional to exp(log weight).
int draw_log_weighted(Random& random, std::span<const double> logs);
double log_sum(std::span<const double> logs);

}  // namespace esr::inline mcmc
