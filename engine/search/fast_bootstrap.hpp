#pragma once

// A bootstrap that searches once for all replicates, in the manner of UFBoot (Minh et al. 2013; Hoang et al.
// 2018). A replicate only changes how often each site pattern counts, so with a tree's lengths and the model
// held, its log-likelihood is a weighted sum of the patterns' (RELL).
//
// UFBoot gives each replicate the best of the whole trees that its search saw. But a tree with k doubtful
// places has some 3^k rivals, which no list can hold. So the candidates here are rearrangements of one region
// each, and a replicate takes the best set of those that do not touch, whose gains are taken to add up.

#include "engine/search/rearrangement.hpp"
#include "engine/search/search.hpp"

namespace esr::inline search {

/// The candidates that the replicates choose from.
struct CandidatePool {
    Tree base;                           ///< A local optimum, as `to_tree` gives it.
    Partition partition;                 ///< Fitted to that.
    std::vector<Rearrangement> changes;  ///< In the order of their top nodes.
    /// [change][pattern of `exact_patterns`]: the log-likelihood with the change, less that without.
    std::vector<std::vector<float>> gains;
};

/// Lets the collection of candidates go on after a restart, to the same bits.
struct PoolCheckpoint {
    Bytes resume;  ///< The last state saved, or empty.
    std::function<void(const Bytes& state, int rounds_done)> save;
};

/// Starts from a fitted tree, which need not be a good one. The result depends on neither the executor nor
/// the number of replicates.
CandidatePool collect_candidates(Executor& executor, const Alignment& alignment, const Fit& fitted,
                                 std::uint64_t seed, const PoolCheckpoint& checkpoint = {});

/// Gives each task that the record lacks its tree, and that tree's RELL log-likelihood. Replicate k has the
/// columns that it has in `resample_columns`. The lengths are those that suit the whole alignment.
void choose_replicate_trees(Executor& executor, const Alignment& alignment, const CandidatePool& pool,
                            std::uint64_t seed, TaskRecord<ScoredTree>& record);

}  // namespace esr::inline search
