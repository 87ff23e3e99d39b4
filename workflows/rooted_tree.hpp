#pragma once

// Every command roots and names a fitted tree here, so that a name means the same to all of them.

#include <optional>

#include "engine/analysis/run.hpp"
#include "engine/core/rooting.hpp"
#include "workflows/context.hpp"

namespace esr::workflows {

/// A store's first model, whose names for clades its other models follow.
struct FirstModel {
    Tree tree;  ///< The fitted one; without nodes until its fit has ended.
    bool same_topology = true;

    /// Whether the other models may have clades that this one lacks.
    [[nodiscard]] bool may_differ(const RootChoice& root) const {
        return !same_topology || root.rooting == Rooting::midpoint || root.rooting == Rooting::mad;
    }
};

/// Nothing for the first model itself.
std::optional<FirstModel> first_model(const Run& run, std::size_t model);

/// With its root where it was asked for, and a name on every node. Notes what the user may not expect, and
/// throws `InputError` for an outgroup that the tree does not part from the rest.
Tree rooted_tree(const Context& context, Tree tree, const RootChoice& root,
                 const std::optional<FirstModel>& first = {});

/// The same for a tree that is not a fit's: a root that the input gives stays just where it is.
Tree rooted_true_tree(const Context& context, const Tree& tree, const RootChoice& root);

/// The same before the fit, on lengths of 1. It has the size that the fitted tree will have.
Tree outline(Tree tree, const RootChoice& root);

/// The most recent common ancestor of these rows of the alignment.
int ancestor_of_rows(const Tree& tree, std::vector<int> rows);

}  // namespace esr::workflows
