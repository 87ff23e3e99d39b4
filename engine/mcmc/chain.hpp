#pragma once

// One Markov chain in a worker's memory: where it stands, and the likelihoods that its moves use.

#include <array>

#include "engine/likelihood/incremental.hpp"
#include "engine/mcmc/parameters.hpp"

namespace esr::inline mcmc {

/// Linked blocks share one set of lengths. Under free linkage each block has its own, and all the trees have
/// the same ends.
struct Position {
    std::vector<Topology> trees;  ///< By set of lengths.
    std::vector<double> values;   ///< As in `Parameters`.
};

enum class Move : std::uint8_t { interchange, regraft, values, matrix, swap };
inline constexpr std::array<std::string_view, 5> kMoveNames{"NNI", "SPR", "parameters", "matrix", "swap"};

struct Tally {
    double tries = 0, changes = 0;
};
struct Tallies : std::array<Tally, kMoveNames.size()> {
    /// Returns `changed`.
    bool count(Move move, bool changed) {
        Tally& tally = at(static_cast<std::size_t>(move));
        ++tally.tries;
        tally.changes += changed ? 1 : 0;
        return changed;
    }
};

/// The columns that evolve along each set of lengths.
std::vector<SitePatterns> patterns_by_lengths(const Posterior& posterior);

/// Every move leaves `log_likelihood` right, and the posterior with the likelihood to `power` unchanged.
struct Chain {
    /// The posterior must outlive it.
    Chain(const Posterior& target, std::vector<SitePatterns> patterns, const Position& start, double heated,
          const Random& stream);
    /// The likelihoods refer to `data`.
    Chain(const Chain&) = delete;
    Chain& operator=(const Chain&) = delete;

    [[nodiscard]] const Topology& topology() const { return trees.front().topology(); }
    [[nodiscard]] Position position() const;
    /// Goes to another position, whose log-likelihood the caller must then set.
    void restart(const Position& to);
    /// From the messages, which are soonest up to date at this end.
    double log_likelihood_at(int end);
    /// The Metropolis test.
    bool accepts(double log_ratio);

    const Posterior& posterior;
    const Parameters parameters;
    const double power;
    Random random;
    std::vector<double> values;
    Partition partition;  ///< At those values, as are the data's mixtures.
    std::vector<SitePatterns> data;
    std::vector<IncrementalLikelihood> trees;
    double log_likelihood = 0;
    Tallies tallies;
};

Sample to_sample(const Posterior& posterior, const Position& position, double log_likelihood);
Position to_position(const Sample& sample);

}  // namespace esr::inline mcmc
