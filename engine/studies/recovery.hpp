#pragma once

// The study of figures 1 and 2 of Sennett and Theobald: simulate, refit, and compare with the truth.

#include <cstdint>
#include <vector>

#include "engine/studies/scores.hpp"
#include "engine/tasks/executor.hpp"
#include "engine/tasks/record.hpp"

namespace esr::inline studies {

struct Simulation {
    Tree tree;
    Partition partition;  ///< Any lengths of its own are by the nodes of `tree`.
    int columns = 0;
    History gaps;  ///< See `with_gaps`.
    std::uint64_t seed = 1;
    std::vector<StateVector> profiles;  ///< Each column's frequencies, or none for the model's.
};

/// It depends on nothing but the simulation and the replicate.
History simulate_replicate(const Simulation& simulation, std::uint64_t replicate);

struct RecoveryStudy {
    Simulation simulation;
    std::vector<Model> models;  ///< Each is fitted to every replicate, on the true topology.
    bool fixed_branches = false;
};

/// One model on one replicate.
struct Recovery {
    double log_likelihood = 0;
    bool converged = false;
    std::vector<TruthScore> nodes;  ///< A tip is reconstructed from the other tips.
    BinnedScores ancestor_bins;
    BinnedScores tip_bins;
};

/// By model, and then by replicate.
std::vector<std::vector<Recovery>> run_recovery(Executor& executor, const RecoveryStudy& study,
                                                int replicates,
                                                const OpenRecord<Recovery>& open = unsaved_record<Recovery>);

}  // namespace esr::inline studies
