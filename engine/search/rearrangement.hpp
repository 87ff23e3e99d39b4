#pragma once

// Trees as local changes to one base tree, in a form that lets changes at different places be combined.

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "engine/core/random.hpp"
#include "engine/core/topology.hpp"

namespace esr::inline search {

/// Another arrangement of one region, which is a connected set of the base tree's inner nodes. The region's
/// top node keeps its place, and the others are used again for the new splits. So a rearrangement sets the
/// parents of the region's children and of no other node, and any that share no node can be made together.
struct Rearrangement {
    struct Branch {
        int node = kNone;
        int parent = kNone;
        double length = 0;
    };
    std::vector<int> region;       ///< Ascending, so the top node is last.
    std::vector<Branch> branches;  ///< All that touch the region.

    [[nodiscard]] int top() const { return region.back(); }
};

class BaseTree {
public:
    /// Takes a tree as `to_tree` gives it.
    explicit BaseTree(Tree tree);

    [[nodiscard]] const Tree& tree() const { return tree_; }
    /// The lower end of the branch above a node, in every topology that `with` gives.
    [[nodiscard]] int end_of(int node) const { return ends_[node]; }

    /// With rearrangements that share no node. A branch between two of them gets the mean of their lengths.
    /// Ends keep their numbers outside the regions, so an `IncrementalLikelihood` keeps its messages there.
    [[nodiscard]] Topology with(std::span<const Rearrangement> changes) const;
    [[nodiscard]] Topology with(const Rearrangement& change) const { return with({&change, 1}); }
    [[nodiscard]] Topology topology() const { return with(std::span<const Rearrangement>()); }

    /// Empty unless the topology differs in exactly one region. Its lengths further away are ignored.
    [[nodiscard]] std::optional<Rearrangement> difference(const Topology& other) const;

private:
    Tree tree_;
    std::vector<int> ends_;
    std::unordered_map<Key, int> node_of_split_;
};

struct Combination {
    std::vector<int> chosen;  ///< Indices of rearrangements that share no node.
    double gain = 0;
    /// By rearrangement: how much less the best combination that includes it gains.
    std::vector<double> shortfalls;
};

/// The combination with the highest sum of gains, by dynamic programming up the tree and down again. The
/// rearrangements must be in the order of their top nodes.
Combination best_combination(const Tree& base, std::span<const Rearrangement> changes,
                             std::span<const double> gains);

/// Contracts the inner branches that have no length, and resolves each polytomy by joining random pairs.
Tree with_random_resolutions(const Tree& tree, Random& random);

}  // namespace esr::inline search
