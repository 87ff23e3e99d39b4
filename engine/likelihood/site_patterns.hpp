#pragma once

#include <vector>

#include "engine/core/random.hpp"
#include "engine/core/tree.hpp"
#include "engine/likelihood/columns.hpp"

namespace esr::inline likelihood {

/// The distinct columns of an alignment, and the components under which each is computed.
struct SitePatterns {
    Mixture mixture;
    std::vector<Column> patterns;
    std::vector<double> counts;   ///< By pattern.
    std::vector<int> pattern_of;  ///< By column.
};

/// Every column under every component: the exact likelihood.
SitePatterns exact_patterns(const Alignment& alignment, const Partition& partition);

/// How closely `likely_patterns` follows each column's posterior over the components.
struct Fidelity {
    double negligible;  ///< The share that may be left out.
    int rates;          ///< Categories kept of each profile, weighted to match the moments of its log rate.
    bool fits_memory = true;  ///< Keeps fewer where the alignment is large. Otherwise use `in_parts`.
};

/// For climbs, for choices between good trees, and for the last word. With one rate for each column a climb
/// is twice as fast, but favours the tree that gave the rates by several units of log-likelihood.
inline constexpr Fidelity kRough{0.05, 2};
inline constexpr Fidelity kFine{0.02, 3};
inline constexpr Fidelity kFinest{1e-3, 5};
/// For each column's own change in likelihood, on trees that may suit other components.
inline constexpr Fidelity kNearlyExact{2e-5, 5, false};

/// Keeps for each column a few components that stand for all of them on this tree. A column's rate and
/// profile depend little on the topology, so they also serve for the trees that a search visits.
SitePatterns likely_patterns(const Alignment& alignment, const Partition& partition, const Tree& tree,
                             Fidelity fidelity);

/// With a pattern for each column, in their order.
SitePatterns by_column(const SitePatterns& data);

/// Runs of patterns, in their order, on each of which an `IncrementalLikelihood` takes at most about `bytes`.
std::vector<SitePatterns> in_parts(const SitePatterns& data, double bytes);

/// Keeps each column with a chance of one half, at twice its weight. The first always stays.
SitePatterns random_half(const SitePatterns& data, Random& random);

/// From the main kernel, whatever components the data keep.
double exact_log_likelihood(const SitePatterns& data, const Tree& tree);
/// The same for each pattern, whatever its count.
std::vector<double> exact_pattern_log_likelihoods(const SitePatterns& data, const Tree& tree);

/// At most what an `IncrementalLikelihood` of `likely_patterns` takes.
double search_bytes(const Alignment& alignment, const Partition& partition);

}  // namespace esr::inline likelihood
