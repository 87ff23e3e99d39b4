#pragma once

// Which folds a rival of the full data's tree may win. Hiding residue x changes a topology's log-likelihood
// by -ln p(x | the rest of its column), so one pass over a rival gives its standing in every fold.

#include <cstdint>
#include <vector>

#include "engine/core/topology.hpp"
#include "engine/cv/refit/baseline.hpp"

namespace esr::inline cv::inline topology {

/// A fold in which a rival overtakes the full data's tree, or comes close.
struct FoldLead {
    Cell cell;
    double lead = 0;    ///< In the training data's log-likelihood, with the nearby lengths refitted.
    double margin = 0;  ///< What the other parameters might add to that.
};

struct Rival {
    Topology topology;
    /// What a fit of its own adds to its log-likelihood on the full data. The leads include it.
    double fit_gain = 0;
    std::vector<FoldLead> leads;
};

/// For a problem with a binary tree.
int rival_task_count(const Problem& problem);

/// Those of one task's rivals that may win some fold.
std::vector<Rival> scan_rivals(const Baseline& baseline, std::uint64_t seed, int task);

}  // namespace esr::inline cv::inline topology
