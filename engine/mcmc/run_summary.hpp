#pragma once

// What the runs of a sampler have found, and whether they agree.

#include <string>
#include <vector>

#include "engine/mcmc/sampler.hpp"
#include "engine/mcmc/tree_summary.hpp"

namespace esr::inline mcmc {

// The stopping rule. The first is customary with MrBayes, the second with BEAST, and the third is Vehtari et
// al.'s. The last two must hold for every quantity.
inline constexpr double kMostAsdsf = 0.01;
inline constexpr double kLeastEffectiveSize = 200;
inline constexpr double kMostRHat = 1.01;

/// The samples of each run that count: from `first` up to, but without, `end`.
struct SampleRange {
    int first = 0, end = 0;
};

int first_tuned_sample(const ChainSettings& settings);

/// Of so many samples, those after the tuning and after a burn-in of this many percent, rounded as in
/// MrBayes.
SampleRange after_burn_in(int samples, int percent, const ChainSettings& settings);

/// A sample's numbers: the tree's length `TL`, under free linkage each part's `TL{1}` and so on, and then
/// `sampled_values`.
std::vector<SampledValue> sample_columns(const Posterior& posterior);
std::vector<double> sample_numbers(const Sample& sample);

struct Quantity {
    std::string name;
    Draws trace;  ///< With the burn-in.
    Marginal marginal;
    double effective_size = 0, r_hat = 0;  ///< NaN for too few samples.
};

struct MatrixShare {
    std::string value;  ///< Its name in `sampled_values`.
    std::string matrix;
    double probability = 0;
};

struct RunSummary {
    SampleRange used;
    /// `LnL`, and those of `sample_columns` that vary. A matrix in doubt is a quantity that is 1 or 0.
    std::vector<Quantity> quantities;
    std::vector<MatrixShare> matrices;  ///< Of each value, by falling probability.
    SplitAgreement agreement;
    std::vector<SplitSummary> splits;
    std::vector<TopologySummary> topologies;
    bool converged = false;
};

/// All that a summary needs of the samples so far.
class RunHistory {
public:
    RunHistory(const Posterior& posterior, int runs);

    /// All runs must have equally many when they are judged.
    void add(int run, const Sample& sample);

    [[nodiscard]] double asdsf(int first) const { return trees_.agreement(first).asdsf; }
    /// Whether the samples from `first` on meet the stopping rule, which a single run never does. It looks
    /// no further than the first test that fails.
    [[nodiscard]] bool has_converged(int first) const;
    [[nodiscard]] RunSummary summary(int first) const;

private:
    [[nodiscard]] std::vector<Quantity> quantities(int first) const;

    std::vector<SampledValue> columns_;
    std::vector<std::string> matrices_;
    std::vector<Draws> traces_;  ///< By column.
    SampledTrees trees_;
};

struct AsdsfCheck {
    int generation = 0;
    double asdsf = 0;
};

/// What `esr mcmc` returns.
struct McmcResults {
    Posterior posterior;
    ChainSettings settings;
    bool fixed_generations = false;  ///< Rather than the stopping rule.
    RunSummary summary;
    ConsensusRule rule = ConsensusRule::majority;
    Tree consensus;
    std::vector<AsdsfCheck> checks;
    std::vector<MoveRate> moves;

    [[nodiscard]] int generations() const { return (summary.used.end - 1) * settings.sample_every; }
};

}  // namespace esr::inline mcmc
