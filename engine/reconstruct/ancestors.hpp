#pragma once

#include <vector>

#include "engine/reconstruct/fragments.hpp"
#include "engine/reconstruct/presence.hpp"
#include "engine/reconstruct/sequences.hpp"

namespace esr::inline reconstruct {

/// Every node of a fitted tree, tips included. The vectors that follow the tree are by node.
struct Ancestors {
    Tree tree;  ///< Every node has a name.
    std::vector<Reconstruction> residues;
    std::vector<std::vector<OtherLetter>> others;
    std::vector<std::vector<IndelEvent>> events;
    std::vector<Start> starts;
    Presence presence;
    std::vector<Fragment> fragments;
    Occupancies observed;    ///< What the gap model saw of the tips.
    std::vector<int> stops;  ///< The columns of a stop at which some ancestors end, though sequences go on.

    std::vector<std::vector<Dissent>> dissent;  ///< Empty until the ancestors' robustness is tested.

    [[nodiscard]] NodeView view(int node) const {
        return {residues[node], presence.probability[node],
                events[node],   others[node],
                starts[node],   dissent.empty() ? std::span<const Dissent>() : dissent[node]};
    }
};

/// Where the alignment has 3Di states beside amino acids, their columns have distributions but count as gaps.
Ancestors reconstruct_ancestors(Executor& executor, const Alignment& whole, const Tree& tree,
                                const Partition& partition, const FragmentChoice& fragments = {});

/// By node: eLnP over the columns where it has a residue.
std::vector<double> expected_log_probabilities(const Ancestors& ancestors);

}  // namespace esr::inline reconstruct
