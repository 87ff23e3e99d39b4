#pragma once

// A posterior distribution of trees and model parameters, and one draw from it.

#include <string>
#include <vector>

#include "engine/core/alignment.hpp"
#include "engine/core/tree.hpp"
#include "models/partition.hpp"

namespace esr::inline mcmc {

/// With fewer sequences there is no inner branch.
inline constexpr int kFewestToSample = 4;

/// Every prior on lengths is cut off here, as in MrBayes.
inline constexpr double kShortestSampled = 1e-8;
inline constexpr double kLongestSampled = 100;

/// So is that on alpha. The larger of the lower bounds is for categories at their medians.
inline constexpr double kLeastAlpha = 1e-5, kLeastMedianAlpha = 0.02, kLargestAlpha = 100;

struct LengthPrior {
    /// Under `compound_dirichlet` the tree's length is exponential, and the branches' shares of it are flat.
    /// That is MrBayes's gammadir(1, value, 1, 1). The other two are for each branch alone.
    enum class Kind : std::uint8_t { compound_dirichlet, uniform, exponential };
    Kind kind = Kind::compound_dirichlet;
    double value = 0.1;  ///< The exponential's rate, or the uniform's upper end.
};

/// The other priors are MrBayes's defaults: all topologies alike, alpha exponential with mean 1, and flat
/// ones on the invariable share and on every set of values with a fixed sum.
struct Posterior {
    Alignment alignment;
    /// What a fit would estimate is sampled. Counted frequencies must be in place: see `make_posterior`.
    Partition partition;
    Tree tree;  ///< With nodes, it must be binary, and its topology is held.
    LengthPrior length_prior;
    /// Names of published matrices, equally likely, for each model to choose from. Empty keeps its own.
    std::vector<std::string> matrices;
};

/// Counts the frequencies, and throws `InputError` for what cannot be sampled.
Posterior make_posterior(Posterior given);

/// With gaps for all residues, so that the samples follow the prior.
Posterior without_data(Posterior posterior);

struct Sample {
    double log_likelihood = 0;
    double log_prior = 0;  ///< As MrBayes's LnPr.
    /// As `to_tree` gives it. Under free linkage its lengths are the parts' mean, weighted by their columns.
    Tree tree;
    std::vector<std::vector<double>> part_lengths;  ///< Only under free linkage: [block][node].
    std::vector<double> values;                     ///< As `sampled_values` lists them.
};

struct SampledValue {
    std::string name;  ///< As in MrBayes, such as `alpha`, `pi(Ala)` or `pinvar{2}`.
    /// A place in `Posterior::matrices`, of which a mean means nothing.
    bool is_matrix = false;
};
std::vector<SampledValue> sampled_values(const Posterior& posterior);

/// The models, speeds and own lengths of a sample. With the sample's tree, they give its likelihood.
Partition partition_of(const Posterior& posterior, const Sample& sample);

}  // namespace esr::inline mcmc
