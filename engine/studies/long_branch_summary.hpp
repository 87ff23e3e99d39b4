#pragma once

// What the replicates of a long-branch study say together.

#include "engine/analysis/descriptive.hpp"
#include "engine/studies/long_branch.hpp"

namespace esr::inline studies {

struct LongBranchResults {
    LongBranchStudy study;
    std::vector<std::string> names;                    ///< Of the sequences.
    bool own_tree = false;                             ///< The user's, and not the paper's.
    std::vector<std::vector<ReplicateScores>> scores;  ///< By cell and replicate.

    /// `method` is a place in the study's list.
    [[nodiscard]] std::vector<TreeScore> scores_of(std::size_t cell, std::size_t method) const;
};

/// A false split with this much support would be believed.
inline constexpr double kStrongSupport = 0.95;
/// Two runs that differ by more have not settled a tree's supports.
inline constexpr double kUnsettledAsdsf = 0.1;

/// Counts of trees.
struct TreeTally {
    int trees = 0, right = 0, in_place = 0, attracted = 0;
    int misleading = 0;  ///< With strong support for a false split.
    int unsettled = 0;
};

TreeTally tally(std::span<const TreeScore> scores);

/// With Wilson's 95% interval.
Estimate estimate_share(int count, int trials);

/// Long branches are trusted where they are shown to be in place this often.
inline constexpr double kTrustedShare = 0.8;

enum class Trust : std::uint8_t { no, unknown, yes };

/// By the study's first method, at the ratio that is nearest to 1.
struct LongBranchVerdict {
    std::size_t cell = 0;
    /// Where the tree joins long branches: the cell that has them apart, and in which they attract most. If
    /// they often do, then the tree itself may come from that.
    std::optional<std::size_t> parted_cell;
    Trust placing = Trust::unknown, joining = Trust::yes;

    [[nodiscard]] Trust trust() const { return placing < joining ? placing : joining; }
};

LongBranchVerdict judge_long_branches(const LongBranchResults& results);

}  // namespace esr::inline studies
