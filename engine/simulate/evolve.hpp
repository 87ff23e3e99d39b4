#pragma once

#include <string>
#include <vector>

#include "engine/core/alignment.hpp"
#include "engine/core/random.hpp"
#include "engine/core/tree.hpp"
#include "models/expansion.hpp"

namespace esr::inline simulate {

/// One aligned sequence for each node of a tree.
using History = std::vector<std::string>;

/// Each column draws a component, a state at the root from its frequencies, and then every other node's.
History evolve(const Tree& tree, const Mixture& mixture, int columns, Random& random);

/// The same for each block, along its own lengths.
History evolve(const Tree& tree, const Partition& partition, int columns, Random& random);

/// The same, with each column under the frequencies of its own profile. The model has one class, and gives
/// the exchangeabilities and the rates. Like any class, each profile makes one substitution per unit of
/// length.
History evolve(const Tree& tree, Model model, const std::vector<StateVector>& profiles, Random& random);

/// Each column's residue frequencies, with one more residue shared out as in `background`, so that none is 0.
std::vector<StateVector> column_profiles(const Alignment& alignment, const StateVector& background);

/// Copies the gaps and the unknown residues of `pattern` into `history`. An empty pattern has none.
History with_gaps(History history, const History& pattern);

/// The tips' sequences under their labels, in the rows that the tree gives them.
Alignment tip_alignment(const Tree& tree, const History& history);

}  // namespace esr::inline simulate
