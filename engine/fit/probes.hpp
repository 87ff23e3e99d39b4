#pragma once

#include <vector>

#include "engine/core/tree.hpp"
#include "engine/fit/branches.hpp"

namespace esr {

/// For each branch parameter, itself and those near enough in the tree to interact with it. A branch with
/// few substitutions hardly separates its two ends, so it counts as a shorter way.
std::vector<std::vector<int>> branch_neighbours(const Tree& tree, const Branches& branches,
                                                std::span<const double> lengths);

/// Sets of branches with no neighbour in common. One gradient, with a whole set moved, gives the second
/// derivatives of all its members.
std::vector<std::vector<int>> independent_sets(const std::vector<std::vector<int>>& neighbours);

/// About `count` connected parts of the tree, of like size, as lists of branch parameters.
std::vector<std::vector<int>> tree_regions(const Tree& tree, const Branches& branches, int count);

}  // namespace esr
