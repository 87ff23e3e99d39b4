#pragma once

// A parsimony tree of many thousands of sequences, in memory that is linear in their number. The tree grows
// by doubling: each new sequence goes on the branch where it costs the fewest changes, and SPR moves then
// mend what the sparser tree had wrong.

#include <functional>

#include "engine/core/random.hpp"
#include "engine/parsimony/facing_sets.hpp"

namespace esr::inline parsimony {

/// For each of these sequences by itself, an end of the branch on which it adds the fewest changes, of all
/// branches. An ambiguous residue of theirs counts as missing, and ties are broken at random.
std::vector<int> cheapest_branches(FacingSets& tree, const Alignment& alignment,
                                   std::span<const int> sequences, Random& random);

/// Moves each subtree in turn to the cheapest place that a walk finds. The walk goes on from the cheapest
/// place so far, and ends after `places`, or where all cost `slack` more than the subtree's own. Returns the
/// weighted changes saved.
std::int64_t regraft_subtrees(FacingSets& tree, std::span<const int> weights, int places, int slack);

/// Needs three sequences. Lengths are rough. `report` is told often how many sequences the tree has.
Topology grown_tree(const Alignment& alignment, Random& random, const std::function<void(int)>& report = {});

}  // namespace esr::inline parsimony
