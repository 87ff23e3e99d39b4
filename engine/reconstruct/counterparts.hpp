#pragma once

// An ancestor is known by its clade, so it can be found in any tree of the family.

#include "engine/core/tree.hpp"

namespace esr::inline reconstruct {

/// Roots a tree on the branch whose split is most like that at the reference's root, in the same proportions.
Tree rooted_like(const Tree& reference, const Tree& tree);

/// For each node of the reference, the common ancestor of its tips in another rooted tree of the same
/// sequences.
std::vector<int> counterparts(const Tree& reference, const Tree& other);

/// For each node of the reference, whether the other tree has its clade. The root needs those of all its
/// children.
std::vector<char> shared_clades(const Tree& reference, const Tree& other);

}  // namespace esr::inline reconstruct
