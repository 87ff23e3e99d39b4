#pragma once

// The splits that trees of the same sequences have in common, in memory that is linear in their size. Trees
// are taken as unrooted.

#include <span>
#include <vector>

#include "engine/core/tree.hpp"

namespace esr::inline search {

/// How many splits are in one tree and not in the other.
int robinson_foulds(const Tree& a, const Tree& b);

/// By node, a node of `other` whose branch has the same split. `kNone` where there is none, and where a side
/// has under two tips.
std::vector<int> matching_nodes(const Tree& tree, const Tree& other);

/// By node, the share of the trees that have its branch's split. NaN where a side has under two tips.
std::vector<double> split_shares(const Tree& tree, std::span<const Tree> trees);

/// The splits of more than half of the trees, each at its mean length in those that have it.
Tree majority_consensus(std::span<const Tree> trees);

}  // namespace esr::inline search
