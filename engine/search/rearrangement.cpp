#include "engine/search/rearrangement.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/core/tree_edit.hpp"
#include "models/vectors.hpp"

namespace esr::inline search {

BaseTree::BaseTree(Tree tree) : tree_(std::move(tree)), ends_(tree_.sequence) {
    int unused = (tree_.size() + 2) / 2;
    for (int& end : ends_)
        if (end == kNone) end = std::exchange(unused, unused + 3);
    const std::vector<Key> keys = split_keys(topology());
    // Node 0 is sequence 0, which hangs from the root. Seen from there, its branch is the root's.
    for (int node = 1; node < tree_.size(); ++node) node_of_split_[keys[ends_[node]]] = node;
}

Topology BaseTree::with(std::span<const Rearrangement> changes) const {
    std::vector<int> parent = tree_.parent, votes(tree_.size());
    std::vector<double> length = tree_.length;
    for (const Rearrangement& change : changes) {
        for (const auto& branch : change.branches) {
            if (branch.node != change.top()) parent[branch.node] = branch.parent;
            length[branch.node] =
                votes[branch.node]++ == 0 ? branch.length : (length[branch.node] + branch.length) / 2;
        }
    }
    Topology topology((tree_.size() + 2) / 2);
    // The first end of a node leads up. The root has a third child instead, and sequence 0 takes that end.
    std::vector<int> latest = ends_;
    --latest.back();
    for (int node = 0; node < tree_.root(); ++node)
        topology.join(ends_[node], ++latest[parent[node]], length[node]);
    return topology;
}

std::optional<Rearrangement> BaseTree::difference(const Topology& other) const {
    const std::vector<Key> keys = split_keys(other);
    const std::vector<int> order = branches_in_order(other);
    std::vector<int> node_at(other.ends(), kNone);
    std::vector<char> lost(tree_.size(), 1);
    lost[0] = 0;
    for (const int end : order) {
        const auto found = node_of_split_.find(keys[end]);
        if (found != node_of_split_.end()) lost[node_at[end] = found->second] = 0;
    }
    Rearrangement change{indices_where(tree_.size(), [&](int node) { return lost[node] != 0; })};
    if (change.region.empty()) return std::nullopt;
    const int top = tree_.parent[change.region.back()];
    for (const int node : change.region)
        if (tree_.parent[node] != top && lost[tree_.parent[node]] == 0) return std::nullopt;
    auto spare = change.region.begin();
    for (const int end : order)
        if (node_at[end] == kNone) node_at[end] = *spare++;
    change.region.push_back(top);

    for (const int end : order) {
        const int node = node_at[end];
        if (node != top && lost[node] == 0) continue;
        if (node == top) {
            change.branches.push_back(top == tree_.root()
                                          ? Rearrangement::Branch{0, top, other.length[end]}
                                          : Rearrangement::Branch{top, tree_.parent[top], other.length[end]});
        }
        for (const int exit : {other.next(end), other.previous(end)})
            change.branches.push_back({node_at[other.across[exit]], node, other.length[exit]});
    }
    return change;
}

Combination best_combination(const Tree& base, std::span<const Rearrangement> changes,
                             std::span<const double> gains) {
    // What the best combination within a node's subtree gains beyond those within its children's. A region
    // that covers the node forgoes just that.
    std::vector<double> surplus(base.size());
    std::vector<int> best(base.size(), kNone);
    std::vector<double> net(gains.begin(), gains.end());
    for (int k = 0; k < std::ssize(changes); ++k) {
        const int top = changes[k].top();
        for (const int node : changes[k].region) net[k] -= node == top ? 0 : surplus[node];
        if (net[k] <= surplus[top]) continue;
        surplus[top] = net[k];
        best[top] = k;
    }

    Combination result{{}, sum_of(surplus), std::vector<double>(changes.size())};
    // The least that it costs to keep the regions above a node from covering it.
    std::vector<double> to_free(base.size(), INFINITY);
    std::vector<char> covered(base.size());
    to_free.back() = 0;
    for (int node = base.root(), k = static_cast<int>(changes.size()) - 1; node >= 0; --node) {
        if (const int parent = base.parent[node]; parent != kNone)
            to_free[node] = std::min(to_free[node], to_free[parent] + surplus[parent]);
        for (; k >= 0 && changes[k].top() == node; --k) {
            result.shortfalls[k] = to_free[node] + surplus[node] - net[k];
            for (const auto& branch : changes[k].branches) {
                if (!std::ranges::binary_search(changes[k].region, branch.node))
                    to_free[branch.node] = std::min(to_free[branch.node], result.shortfalls[k]);
            }
        }
        if (covered[node] != 0 || best[node] == kNone) continue;
        result.chosen.push_back(best[node]);
        for (const int member : changes[best[node]].region) covered[member] = 1;
    }
    return result;
}

Tree with_random_resolutions(const Tree& tree, Random& random) {
    Tree nodes = tree;
    std::vector<std::vector<int>> below(tree.size());
    std::vector<int> spare;
    for (int node = 0; node < tree.size(); ++node) {
        std::vector<int>& group = below[node];
        const bool is_root = node == tree.root();
        if (!is_root && !tree.is_tip(node) && !has_length(tree.length[node])) {
            std::vector<int>& above = below[tree.parent[node]];
            above.insert(above.end(), group.begin(), group.end());
            spare.push_back(node);
            continue;
        }
        const auto draw = [&] {
            std::swap(group[draw_index(random, static_cast<int>(group.size()))], group.back());
            const int drawn = group.back();
            group.pop_back();
            return drawn;
        };
        for (; group.size() > (is_root ? 3 : 2); spare.pop_back()) {
            below[spare.back()] = {draw(), draw()};
            nodes.length[spare.back()] = kMinLength;
            group.push_back(spare.back());
        }
        if (!is_root) below[tree.parent[node]].push_back(node);
    }
    return to_tree(to_topology(in_postorder(nodes, below, tree.root())));
}

}  // namespace esr::inline search
