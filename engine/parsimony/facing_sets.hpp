#pragma once

#include "engine/core/alignment.hpp"
#include "engine/parsimony/end_sets.hpp"

namespace esr::inline parsimony {

/// Fitch's sets on a tree that keeps changing. Each inner node holds those of one of its three ends: the one
/// that faces the branch last looked at. Work that moves from a branch to its neighbour so costs the same in
/// a tree of any size.
class FacingSets {
public:
    /// With only these two sequences joined. The first must be sequence 0, from which walks start.
    FacingSets(const Alignment& alignment, int first, int second);

    [[nodiscard]] const Topology& topology() const { return topology_; }

    /// Turns every node towards the branch of `end`.
    void face(int end);
    /// The sets of the subtree behind an end that faces the branch last looked at, or is on it.
    [[nodiscard]] const Sets& behind(int end) const { return sets_[node_of(end)]; }

    /// Puts a sequence that the tree lacks on the branch of `target`.
    void add(int sequence, int target);
    /// Takes out the inner node of `end`, with the subtree across from it. Returns an end of the branch that
    /// closes the gap, which every node then faces.
    int prune(int end);
    void graft(int end, int target);

private:
    [[nodiscard]] int node_of(int end) const {
        return topology_.is_tip(end) ? end : topology_.tips + (end - topology_.tips) / 3;
    }

    Topology topology_;
    int unused_;                ///< The first end of the next inner node.
    std::vector<Sets> sets_;    ///< By node.
    std::vector<int> facing_;   ///< By node: the end whose sets it holds.
    std::vector<int> turning_;  ///< Scratch.
};

}  // namespace esr::inline parsimony
