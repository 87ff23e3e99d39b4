#pragma once

#include <string_view>

#include "engine/core/tree.hpp"

namespace esr::inline core {

/// Whether a label reads as one number or several, such as `95`, `0.98` or `87.5/100`.
bool is_support(std::string_view label);

/// Whether a name has the form of those that `name_nodes` and `share_names` make up.
bool is_made_up_name(std::string_view name);

/// Moves the supports from the labels to `Tree::support`, unless that has been done. A label may be a
/// support, a name, or both, as in `Node5/95.1/96`. Numbers are names only if they number the nodes, as
/// PAML's do.
Tree separate_supports(Tree tree);

/// Gives every internal node a name that no other node has, and that holds no support. A label that is such a
/// name stays. A two-child root without one is `Root`, and the others are `Node1`, `Node2` and so on. The
/// numbers depend only on the unrooted topology and the tips' names.
Tree name_nodes(Tree tree);

/// Renames the internal nodes of a named tree, so that no name means one clade here and another in `first`.
/// A clade that `first` has takes its name there. Any other is named for its sequences, as in
/// `Clade_3fa94c01be`, so all further trees agree on it too. `first` may have no nodes.
Tree share_names(Tree tree, const Tree& first);

/// The node of this name, or `kNone`. The name may be followed by its support, as in `Node7/95`.
int find_node(const Tree& tree, std::string_view name);

}  // namespace esr::inline core
