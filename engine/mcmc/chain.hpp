#pragma once

// One Markov chain in a worker's memory: where it stands, and the likelihoods that its moves use.
//
// Each column's component, such as its rate category, is part of the state. Given those, a move of the tree
// computes one component for each column, under any mixture. They are drawn anew in every generation, so the
// trees and the values still follow the posterior under the whole mixture.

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

/// The columns that evolve along each set of lengths. Columns of gaps say nothing, and at most one is kept.
std::vector<SitePatterns> patterns_by_lengths(const Posterior& posterior);

/// Every move keeps `log_likelihood` right. Its target is the prior times that likelihood to `power`.
struct Chain {
    /// The posterior must outlive it. Throws `InputError` if the data are impossible.
    Chain(const Posterior& target, std::vector<SitePatterns> patterns, const Position& start, double heated,
          const Random& stream);
    /// The likelihoods refer to `drawn`.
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
    std::vector<SitePatterns> drawn;  ///< The same columns, each under its own component alone.
    std::vector<IncrementalLikelihood> trees;
    double log_likelihood = 0;  ///< Given the components.
    /// Summed over the components, as of the last time that they were drawn.
    double marginal_log_likelihood = 0;
    Tallies tallies;
};

Sample to_sample(const Posterior& posterior, const Position& position, double log_likelihood);
Position to_position(const Sample& sample);

}  // namespace esr::inline mcmc
