#pragma once

// Agreement forests: the pieces that two trees share once some branches are cut. The fewest cuts are the
// distance by bisection and reconnection, TBR (Allen and Steel 2001). Every SPR move is a TBR move, so this
// bounds the SPR distance from below. For rooted trees, the cuts are SPR moves (Bordewich and Semple 2005).

#include <array>
#include <cstdint>
#include <vector>

#include "engine/core/random.hpp"
#include "engine/core/topology.hpp"

namespace esr::inline search {

/// Unrooted binary trees without lengths. The first nodes are the tips, which have one neighbour at most, in
/// the first place. Any other node has three, or none.
struct Forest {
    int tips = 0;
    std::vector<std::array<int, 3>> neighbours;

    [[nodiscard]] bool is_tip(int node) const { return node < tips; }
    /// The two neighbours of an inner node other than `from`.
    [[nodiscard]] std::array<int, 2> beyond(int node, int from) const;

    void replace_neighbour(int node, int old, int other);
    /// Removes a branch, and any node that then has two neighbours.
    void cut(int a, int b);
};

Forest to_forest(const Topology& topology);

/// Two trees on the same tips.
struct TreePair {
    Forest first, second;
};

/// With one tip in place of each subtree that both have, which changes neither distance (Allen and Steel).
TreePair without_common_subtrees(TreePair trees);

/// At most the TBR distance, and at least a quarter of it. The time is linear.
int tbr_lower_bound(const TreePair& trees);

/// Whether the TBR distance is at most `moves`. Each step takes the number of tips from `work`, and the
/// answer means nothing once that is negative.
bool within_tbr_moves(const TreePair& trees, int moves, std::int64_t& work);

/// The cuts of a greedy agreement forest of the trees, rooted at a random tip: so many SPR moves are enough.
/// The time is linear.
int greedy_spr_moves(const Forest& first, const Forest& second, Random& random);

}  // namespace esr::inline search
