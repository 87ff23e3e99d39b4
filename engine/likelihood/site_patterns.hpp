#pragma once

#include <array>
#include <vector>

#include "engine/core/random.hpp"
#include "engine/core/tree.hpp"
#include "engine/likelihood/columns.hpp"

namespace esr::inline likelihood {

/// A subtree's likelihood for each state at its top. The last number is
/// the binary logarithm of a factor on the others.
using SubtreePartial = std::array<float, kStates + 1>;

/// The distinct columns of an alignment, and the components under which each is computed.
struct SitePatterns {
    Mixture mixture;
    std::vector<Column> patterns;
    std::vector<double> counts;   ///< By pattern.
    std::vector<int> pattern_of;  ///< By column.
    /// In a region of a larger tree, the first `subtrees` tips each stand for all that lies beyond them.
    /// Their partial likelihoods are [pattern][term * subtrees + tip]. Only a `FloatLikelihood` reads them.
    int subtrees = 0;
    std::vector<std::vector<SubtreePartial>> partials;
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

/// The same for any patterns, each of which keeps at most `most`.
void keep_likely_components(SitePatterns& data, const Tree& tree, Fidelity fidelity, int most);
/// How many components a column may keep. It depends on the alignment alone, as results must.
int most_components(const Alignment& alignment);
/// At most how many `likely_patterns` does keep.
int most_terms(const Alignment& alignment, const Partition& partition);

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
double incremental_bytes(const Alignment& alignment, const Partition& partition);
/// At most what the choice of components takes, or an exact log-likelihood.
double evaluation_bytes(int sequences, std::size_t components);

}  // namespace esr::inline likelihood
