#pragma once

// Small trees that stand for parts of a large one.

#include <cmath>
#include <span>
#include <vector>

#include "engine/core/tree.hpp"

namespace esr::inline fit {

struct NearestTip {
    double rank = HUGE_VAL;  ///< The distance, and the tip's handicap.
    double distance = HUGE_VAL;
    int tip = kNone;
};

/// Both are by node.
struct NearestTips {
    std::vector<NearestTip> below;  ///< In its subtree.
    std::vector<NearestTip> above;  ///< Outside that.
};

/// The lengths and the tips' `handicaps` are by node.
NearestTips nearest_tips(const Tree& tree, std::span<const double> lengths,
                         std::span<const double> handicaps);

/// A connected part of a tree with a margin around it. Each subtree beyond the margin is replaced by its
/// nearest tip, at that tip's distance. In the margin, a large polytomy keeps only some of its children.
struct Neighbourhood {
    Tree tree;  ///< Its tips keep their rows of the alignment.
    /// By node: the whole tree's node with the same branch. `kNone` at the root, and for a replaced subtree.
    std::vector<int> origin;
    std::vector<char> is_own;  ///< By node: whether its branch is in the part, and not in the margin.
};

/// Cuts a tree into parts of at least `size` nodes, apart from the root's, so that each branch is in one. The
/// margins are `margin` branches wide.
std::vector<Neighbourhood> neighbourhoods(const Tree& tree, const NearestTips& nearest, int size, int margin);

}  // namespace esr::inline fit
