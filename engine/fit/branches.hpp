#pragma once

#include <span>
#include <vector>

#include "engine/core/alignment.hpp"
#include "engine/core/tree.hpp"

namespace esr::inline fit {

/// The lengths that the data can identify. Edges that meet at a node with data on two sides only, such as
/// a two-child root or a single-child node, are one parameter.
struct Branches {
    std::vector<int> parameter;   ///< By node; `kNone` where the length is held.
    std::vector<double> share;    ///< By node: its part of the parameter, or the length held.
    std::vector<double> columns;  ///< By parameter: how many columns have residues on both sides.

    [[nodiscard]] int count() const { return static_cast<int>(columns.size()); }
};

/// Adds `weight` at each node whose branch has some of the column's residues on both sides.
void count_across(const Tree& tree, std::span<const StateSet> column, int weight, std::span<int> across);

/// By node: how many columns have residues on both sides of the branch above it.
std::vector<int> columns_across(const Alignment& alignment, const Tree& tree);

/// Parameters are split in the proportions of the tree's lengths.
Branches free_branches(const Tree& tree, std::span<const int> across);

Branches fixed_branches(const Tree& tree);

std::vector<double> node_lengths(const Branches& branches, std::span<const double> parameters);

std::vector<double> branch_parameters(const Branches& branches, std::span<const double> lengths);

/// Which edges meet which. An edge is one parameter of a `Branches`.
class Junctions {
public:
    Junctions(const Tree& tree, const Branches& edges);

    /// The edges that meet one where at most four do: the junctions that can slide along it.
    [[nodiscard]] std::vector<int> adjacent(int edge) const;
    /// The given edges and those up to `steps` junctions away, in order.
    [[nodiscard]] std::vector<int> around(std::vector<int> edges, int steps) const;

private:
    std::vector<std::vector<int>> meeting_;  ///< By node.
    std::vector<std::vector<int>> nodes_;    ///< By edge.
};

}  // namespace esr::inline fit
