#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "engine/search/shared_splits.hpp"

namespace esr::inline search {

/// The sequences on the side of a branch that lacks sequence 0, as bits. Those of a whole tree take memory
/// that is quadratic in its size, so what must serve large trees is in shared_splits.hpp.
using Split = std::vector<std::uint64_t>;

/// Splits with a number each, such as a length.
using Splits = std::map<Split, double>;

/// The split of the branch above each node. The root's has no sequences.
std::vector<Split> node_splits(const Tree& tree);

/// Every branch, the tips' included, with its length. Branches with one split are added up.
Splits split_lengths(const Tree& tree);

/// Whether one tree can have both.
bool compatible(const Split& a, const Split& b);

/// The tree of compatible splits, among them every tip's, with their numbers as its lengths.
Tree tree_of_splits(const Splits& splits, int sequences);

/// The share of the trees that have each split.
Splits split_frequencies(std::span<const Tree> trees);

/// By node, the number of its branch's split, or 0. NaN at the root, and where a side has under two tips.
std::vector<double> values_by_node(const Tree& tree, const Splits& values);

}  // namespace esr::inline search
