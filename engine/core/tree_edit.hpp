#pragma once

// Nothing here recurses, so a tree may be of any depth.

#include <span>
#include <vector>

#include "engine/core/tree.hpp"

namespace esr::inline core {

/// The nodes that can be reached from `root` through `below`, renumbered in postorder. `nodes` supplies
/// each one's length, label, sequence and support; its parents are ignored and it may be in any order.
Tree in_postorder(const Tree& nodes, const std::vector<std::vector<int>>& below, int root);

/// The most recent common ancestor of one node or more.
int common_ancestor(const Tree& tree, std::span<const int> nodes);

/// From the root down.
std::vector<int> internal_nodes(const Tree& tree);

/// How many of the marked nodes each subtree holds.
std::vector<int> marked_below(const Tree& tree, std::span<const int> marked);

/// How many tips each node has below it; 1 for a tip.
std::vector<int> tip_counts(const Tree& tree);

/// The tree that joins the given rows of the alignment, with the distances between them unchanged.
/// `rows[k]` becomes row k.
Tree keep_sequences(const Tree& tree, std::span<const int> rows);

}  // namespace esr::inline core
