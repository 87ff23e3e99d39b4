#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/core/alignment.hpp"
#include "engine/core/random.hpp"
#include "engine/core/tree.hpp"

namespace esr {

/// The parsimony of one column. Gaps are missing data, and polytomies are hard.
struct ColumnParsimony {
    int changes = 0;
    std::vector<StateSet> possible;  ///< By node: the states that it has in some shortest history.
    std::vector<int> state;          ///< By node: one shortest history, with ties broken at random.
};

/// Fitch's algorithm, in Hartigan's form for any number of children.
ColumnParsimony fitch_column(const Alignment& alignment, const Tree& tree, int column, Random& random);

struct Parsimony {
    std::int64_t changes = 0;
    std::vector<std::string> sequences;  ///< By node: one shortest history, with a letter in every column.
};

Parsimony fitch_reconstruction(const Alignment& alignment, const Tree& tree, std::uint64_t seed);

}  // namespace esr
