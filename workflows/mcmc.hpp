#pragma once

#include "engine/mcmc/run_summary.hpp"
#include "workflows/inputs.hpp"

namespace esr::workflows {

inline constexpr int kDefaultMostGenerations = 100'000;

struct McmcOptions {
    Output output;  ///< A prefix for the store and for MrBayes's files.
    ChainSettings chains;
    LengthPrior length_prior;
    std::vector<std::string> matrices;  ///< Published ones, or `mixed` for MrBayes's ten.
    bool no_data = false;
    std::optional<int> generations;       ///< Exactly so many, in the place of the stopping rule.
    std::optional<int> most_generations;  ///< Under the stopping rule.
    int burn_in = 25;                     ///< Percent.
    ConsensusRule consensus = ConsensusRule::majority;
};

/// Samples trees and parameters until the runs agree, going on from what the store has. A tree among the
/// inputs holds the topology. `read_posterior` gives the samples.
McmcResults sample_posterior(const Context& context, const Inputs& inputs, const McmcOptions& options);

}  // namespace esr::workflows
