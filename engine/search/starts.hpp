#pragma once

// Trees to start a search from. Each needs three sequences.

#include <functional>

#include "engine/core/alignment.hpp"
#include "engine/core/random.hpp"
#include "engine/core/topology.hpp"

namespace esr::inline search {

/// Neighbour joining takes cubic time, and adding sequences one by one quadratic time. With more sequences
/// than this, `grown_tree` takes the place of both.
inline constexpr int kMostJoined = 500;

/// Adds the sequences in random order, each where it costs the fewest changes. Lengths are rough.
Topology parsimony_start(const Alignment& alignment, Random& random);

/// Neighbour joining on a symmetric matrix.
Topology neighbour_joining(std::vector<std::vector<double>> distances);

/// Neighbour joining on gamma-corrected differences.
Topology distance_start(const Alignment& alignment);

/// The tree on which a model is first fitted. It depends on the alignment alone. While that of a large family
/// grows, `report` is told how many sequences it has.
Topology starting_tree(const Alignment& alignment, const std::function<void(int)>& report = {});

/// About the most memory that this takes.
double starting_tree_bytes(const Alignment& alignment);

}  // namespace esr::inline search
