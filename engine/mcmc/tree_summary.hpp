#pragma once

// What sampled trees say together: the probabilities of splits and of topologies, and a consensus.

#include <map>
#include <span>
#include <vector>

#include "engine/mcmc/convergence.hpp"
#include "engine/mcmc/posterior.hpp"
#include "engine/search/splits.hpp"

namespace esr::inline mcmc {

/// As in MrBayes, a split bears on the runs' agreement if it reaches this frequency in one of them.
inline constexpr double kLeastComparedFrequency = 0.1;

struct SplitSummary {
    Split split;
    bool is_inner = false;  ///< Both sides have two tips or more.
    double probability = 0;
    std::vector<double> by_run;
    double sd = 0;    ///< Of those, with divisor runs - 1; NaN for one run.
    Marginal length;  ///< In the trees that have it.

    [[nodiscard]] bool is_compared() const;
};

/// The mean and the largest sd of the compared splits. Both are NaN for one run, or without such a split.
struct SplitAgreement {
    double asdsf = 0, largest_sd = 0;
};

struct TopologySummary {
    double probability = 0;
    int run = 0, sample = 0;  ///< One tree that has it.
};

/// The trees of some runs, which must have equally many when they are summarised. Each summary leaves out
/// the samples before `first`.
class SampledTrees {
public:
    explicit SampledTrees(int runs) : runs_(runs) {}
    explicit SampledTrees(const std::vector<std::vector<Sample>>& by_run);

    /// An unrooted tree with its tips' sequences.
    void add(int run, const Tree& tree);

    /// Every split that was sampled, the tips' included, by falling probability.
    [[nodiscard]] std::vector<SplitSummary> splits(int first = 0) const;
    /// It takes one pass over the trees, and no sorting.
    [[nodiscard]] SplitAgreement agreement(int first = 0) const;
    /// By falling probability.
    [[nodiscard]] std::vector<TopologySummary> topologies(int first = 0) const;

private:
    struct Branches {
        std::vector<int> splits;  ///< Their numbers, ascending.
        std::vector<double> lengths;
    };
    /// By number, without their lengths.
    [[nodiscard]] std::vector<SplitSummary> frequencies(int first) const;

    int sequences_ = 0;
    std::map<Split, int> numbers_;
    std::vector<std::vector<Branches>> runs_;
};

/// `majority` has the splits of more than half of the trees. `greedy` goes on to add each that still fits,
/// as MrBayes's `allcompat`.
enum class ConsensusRule : std::uint8_t { majority, greedy };

/// At median lengths, and without labels. `splits` is as `SampledTrees::splits` gives it.
Tree consensus_tree(std::span<const SplitSummary> splits, ConsensusRule rule = ConsensusRule::majority);

/// For `values_by_node`.
Splits split_probabilities(std::span<const SplitSummary> splits);

}  // namespace esr::inline mcmc
