#pragma once

// Fitch's sets in every direction of an unrooted tree. They give the cost of adding a subtree at any branch.

#include <span>
#include <vector>

#include "engine/core/topology.hpp"
#include "models/alphabet.hpp"

namespace esr::inline parsimony {

/// By column.
using Sets = std::vector<StateSet>;

void join_sets(const Sets& a, const Sets& b, Sets& joined);

/// The sets of the subtree behind every end. The tips' are given, and `order` is from `branches_in_order`.
void fill_sets(const Topology& topology, const std::vector<int>& order, std::vector<Sets>& sets);

/// The summed weights of the columns that need one more change with a subtree on the branch between a and b.
int added_changes(const Sets& a, const Sets& b, const Sets& subtree, std::span<const int> weights);

}  // namespace esr::inline parsimony
