#pragma once

// Two nodes' states together. Their marginal probabilities do not give that: neighbours tend to agree.

#include <span>
#include <vector>

#include "engine/reconstruct/presence_likelihood.hpp"
#include "engine/tasks/executor.hpp"
#include "models/partition.hpp"

namespace esr::inline reconstruct {

/// A state for each of two nodes in one column.
struct StatePair {
    int column = 0;
    int from = 0, from_state = 0;
    int to = 0, to_state = 0;
};

struct PairProbability {
    double pair = 0;       ///< That the nodes have just those states.
    double different = 0;  ///< That they have any two different ones.
};

/// For each pair of residues, given all tips, and summed over the model's components.
std::vector<PairProbability> residue_pairs(Executor& executor, const Alignment& alignment, const Tree& tree,
                                           const Partition& partition, std::span<const StatePair> pairs);

/// The same under the gap model, whose states are 0 for a gap and 1 for a residue.
std::vector<PairProbability> presence_pairs(const Occupancies& tips, const Tree& tree, const GapModel& model,
                                            std::span<const StatePair> pairs);

}  // namespace esr::inline reconstruct
