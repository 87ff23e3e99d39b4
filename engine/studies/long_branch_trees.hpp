#pragma once

// True trees with long branches, and what it means for another tree to have those in their places.

#include <span>
#include <vector>

#include "engine/search/splits.hpp"

namespace esr::inline studies {

/// An unrooted, resolved tree without labels, and the nodes below its long branches.
struct LongBranchTree {
    Tree tree;
    std::vector<int> long_nodes;

    [[nodiscard]] std::vector<Split> long_splits() const;
};

/// The tree of these branches, among which the long ones are.
LongBranchTree long_branch_tree(const Splits& lengths, std::span<const Split> long_splits, int sequences);

/// A tree of seven tips, drawn as Mar, Harlow and Ragan (2005) describe theirs, and always the same one. One
/// tip is marked as long, or two; none is lengthened yet.
LongBranchTree paper_tree(int long_branches);

/// With the long branches `ratio` times as long.
LongBranchTree lengthened(LongBranchTree truth, double ratio);

/// Whether two branches of a resolved tree meet at a node.
bool are_joined(const Splits& tree, const Split& a, const Split& b);

/// Whether `found` has a branch of `truth`, and all that meet it there.
bool is_in_place(const Split& branch, const Splits& truth, const Splits& found);

/// For each two long branches that meet, the two trees in which one interchange has parted them.
std::vector<LongBranchTree> with_long_branches_apart(const LongBranchTree& truth);

}  // namespace esr::inline studies
