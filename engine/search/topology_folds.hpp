#pragma once

// Site folds that may rearrange the tree. Hiding residue x changes a topology's log-likelihood by
// -ln p(x | the rest of its column), so one pass over a rival tells every fold in which it overtakes.

#include <vector>

#include "engine/reconstruct/marginal.hpp"
#include "engine/search/tasks.hpp"

namespace esr {

/// A fold takes another topology only if that gains this much on the training data.
inline constexpr double kLeastTopologyGain = 0.01;

/// The folds in which some rival of the full data's tree may overtake it.
struct Contests {
    struct Fold {
        Cell cell;
        std::vector<int> rivals;  ///< The likeliest to win first.
    };
    std::vector<Tree> rivals;
    std::vector<Fold> folds;  ///< By sequence, then by column.
};

/// `full` is a fit to a tree from `search_tree`.
Contests find_contests(Executor& executor, const Alignment& alignment, const Fit& full);

/// The outcome of one such fold. Only `cell` is set where the tree stays.
struct TopologyFold {
    Cell cell;
    int distance = 0;  ///< Robinson-Foulds, from the full data's tree.
    double gain = 0;   ///< In the training data's log-likelihood, over that tree's refit.
    double shift = 0;  ///< In ln p(true residue), likewise.
    int steps = 0;
    bool converged = true;
    Distribution probabilities{};
};

/// The members in their order, with the cell as two numbers.
inline constexpr std::size_t kTopologyRowWidth = 7 + kStates;
TopologyFold row_fold(const Numbers& row);

/// Searches and refits the folds of these indices, into a record that has a row for each contested fold.
void settle_contests(Executor& executor, const Alignment& alignment, const Fit& full,
                     const Contests& contests, std::span<const std::size_t> folds, TaskRecord& record);

}  // namespace esr
