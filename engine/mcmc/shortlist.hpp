#pragma once

// The branches that are worth a likelihood when a subtree is to move, chosen by weighted parsimony.
//
// As in slice sampling, a level is drawn above the cost of the subtree's present place, and the list is of
// the places that cost no more. The costs depend only on the subtree and the pruned tree, so given the level
// the list is the same from each of its members.

#include "engine/mcmc/chain.hpp"
#include "engine/parsimony/end_sets.hpp"

namespace esr::inline mcmc {

struct Listed {
    int end;  ///< Of a branch of the pruned tree.
    /// The logarithm of the chance of the level from this place, up to a constant.
    double log_chance;
};

class Shortlists {
public:
    /// For the chain's topology and components.
    explicit Shortlists(const Chain& chain);

    /// After a change of topology.
    void update(const Topology& topology);

    /// For the subtree across from `end`, before it is pruned. Its present place is first, as the end that
    /// `IncrementalLikelihood::prune` returns. `rise` is as `kShortRise`.
    std::vector<Listed> draw(Chain& chain, int end, double rise);

private:
    std::vector<Sets> sets_;    ///< By end.
    std::vector<Sets> pruned_;  ///< The same without the subtree, for ends that lead away from it.
    std::vector<int> weights_;
    std::vector<double> rates_;  ///< By set of lengths: the summed rate of the columns, less their gaps.
};

}  // namespace esr::inline mcmc
