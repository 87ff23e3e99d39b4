#pragma once

#include "engine/studies/results.hpp"
#include "workflows/inputs.hpp"
#include "workflows/node_options.hpp"

namespace esr::workflows {

struct SimulateOptions {
    Output output;  ///< A prefix for the families' files, or the store of a study of refits.
    NodeOptions nodes;
    std::optional<int> columns;     ///< By default the alignment's, or 300.
    std::optional<int> replicates;  ///< By default 1, or 10 for refits.
    std::string profiles;  ///< A table of frequencies, or an alignment, that gives each column its own.
    bool no_gaps = false;  ///< Leave out the gaps of the alignment.
    std::uint64_t seed = 1;

    /// For `test_models` alone.
    std::vector<std::string> refits;
    ModelOptions refit_options;
    bool fixed_branches = false;
};

/// Evolves families down the tree under the one model, and with a path writes them. `simulate_replicate`
/// gives each from the result. `process` is as from `read_process`.
Simulation simulate(const Context& context, const Inputs& process, const SimulateOptions& options);

/// Fits models to such families, and scores their reconstructions against the truth.
RecoveryResults test_models(const Context& context, const Inputs& process, const SimulateOptions& options);

}  // namespace esr::workflows
