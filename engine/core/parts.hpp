#pragma once

// A partitioned family as one family for each part. Given the fitted values, columns are independent, so
// whatever knows only one model can serve each part in turn.

#include <optional>
#include <span>

#include "engine/core/alignment.hpp"
#include "engine/core/tree.hpp"
#include "models/partition.hpp"

namespace esr::inline core {

struct Part {
    std::vector<int> columns;  ///< Their places in the whole alignment.
    Alignment alignment;
    Tree tree;            ///< With the lengths that the part evolves along.
    Partition partition;  ///< One block, at speed 1.
};

/// Lengths that a block has of its own must be by the nodes of `tree`: see `carried_over`.
Part part_of(const Alignment& alignment, const Tree& tree, const Partition& partition, int block);

/// The tree with the lengths that a block evolves along.
Tree block_tree(Tree tree, const Block& block);

/// The lengths of `own` by the nodes of `to`, which is the same tree under any root. An edge that a root
/// divides is divided as in `to`. Nothing if the topologies differ.
std::optional<std::vector<double>> lengths_on(const Tree& own, const Tree& to);

/// The partition of a fit on `from`, for that same tree under another root.
Partition carried_over(Partition partition, const Tree& from, const Tree& to);

/// With the speeds that the linkage frees. Scaled ones keep their proportions as a start.
Partition with_linkage(Partition partition, Linkage linkage, const Alignment& alignment,
                       bool fixed_branches = false);

/// The columns must be of one alphabet.
Alignment select_columns(const Alignment& alignment, std::span<const int> columns);

/// With gaps for the 3Di states of a mixed alignment, so that the amino acids keep their columns.
Alignment without_3di(Alignment alignment);

/// Puts a part's values in their columns of the whole.
template <class Values>
void scatter_columns(const Values& own, std::span<const int> columns, Values& whole) {
    for (std::size_t k = 0; k < own.size(); ++k) whole[columns[k]] = own[k];
}

}  // namespace esr::inline core
