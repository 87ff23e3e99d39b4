#pragma once

// Nothing here recurses, so a tree may be of any depth.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "engine/core/tree.hpp"

namespace esr::inline core {

/// How a root is placed. `top` takes the input's top node, though it has three children or more.
enum class Rooting : std::uint8_t { given, outgroup, midpoint, mad, top };

/// The common ancestor of some sequences.
struct NamedClade {
    std::string name;
    std::vector<int> rows;

    bool operator==(const NamedClade&) const = default;
};

/// A root and names for ancestors, in terms that hold for any tree of the family.
struct RootChoice {
    Rooting rooting = Rooting::given;
    std::vector<int> outgroup;  ///< Rows of the alignment.
    bool brackets = false;      ///< The outgroup is the smallest group that holds those.
    std::vector<NamedClade> clades;

    bool operator==(const RootChoice&) const = default;
};

/// Whether the top node has two children at most.
bool is_rooted(const Tree& tree);

/// Whether the top node is known to be the ancestor of all.
inline bool has_root(const Tree& tree, Rooting rooting) { return is_rooted(tree) || rooting == Rooting::top; }

/// Puts a new two-child root on the branch above `node`, at `distance` from it. Names stay with their nodes
/// and supports with their branches. A former root that is left with one child goes, unless it has a name.
Tree root_above(const Tree& tree, int node, double distance);

/// The tips of the smallest group that a branch parts from the rest and that holds these tips. Where that is
/// more than half of the tree it is no outgroup, and the tips come back as they are.
std::vector<int> bracketed_tips(const Tree& tree, std::span<const int> tips);

/// Roots halfway along the edge that parts these tips from the rest. If none does, throws `InputError`, which
/// names the tips that break the group.
Tree root_by_outgroup(const Tree& tree, std::span<const int> tips);

/// Roots halfway between the two tips that are furthest apart. Needs every length.
Tree root_at_midpoint(const Tree& tree);

/// Programs that root at a node give one of the root's two branches no length, which would make the root a
/// copy of that child. If so, this splits their sum equally, and returns true.
bool center_root(Tree& tree);

}  // namespace esr::inline core
