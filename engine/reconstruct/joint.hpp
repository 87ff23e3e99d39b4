#pragma once

#include <string>
#include <vector>

#include "engine/core/alignment.hpp"
#include "engine/core/tree.hpp"
#include "engine/tasks/executor.hpp"
#include "models/model.hpp"
#include "models/partition.hpp"

namespace esr::inline reconstruct {

/// The single most probable history of each column: all ancestors at once, with the rate class or mixture
/// class summed over.
struct JointReconstruction {
    std::vector<std::string> sequences;   ///< By node, with a letter in every column; empty for tips.
    std::vector<double> log_probability;  ///< By column: ln p(history and tips).
    std::vector<int> unproven;            ///< Columns where the search gave up, and kept the best so far.
};

inline constexpr int kJointSearchBudget = 10'000;

/// `budget` is the most bounds that the search of one column may compute.
JointReconstruction joint_reconstruction(Executor& executor, const Alignment& alignment, const Tree& tree,
                                         const Partition& partition, int budget = kJointSearchBudget);

/// About how many bytes that takes in a process of so many threads.
double joint_memory(const Tree& tree, const Partition& partition, int threads);

}  // namespace esr::inline reconstruct
