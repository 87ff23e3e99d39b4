#include "engine/core/tree_edit.hpp"

#include <algorithm>

namespace esr::inline core {

Tree in_postorder(const Tree& nodes, const std::vector<std::vector<int>>& below, int root) {
    // Preorder with the last child first is postorder backwards.
    std::vector<int> order;
    for (std::vector<int> stack{root}; !stack.empty();) {
        order.push_back(stack.back());
        stack.pop_back();
        stack.insert(stack.end(), below[order.back()].begin(), below[order.back()].end());
    }
    std::ranges::reverse(order);

    Tree result;
    result.parent.assign(order.size(), kNone);
    std::vector<int> place(below.size(), kNone);
    for (int index = 0; index < result.size(); ++index) {
        const int node = order[index];
        place[node] = index;
        for (const int child : below[node]) result.parent[place[child]] = index;
        result.length.push_back(nodes.length[node]);
        result.label.push_back(nodes.label[node]);
        result.sequence.push_back(nodes.sequence[node]);
        if (!nodes.support.empty()) result.support.push_back(nodes.support[node]);
    }
    return result;
}

int common_ancestor(const Tree& tree, std::span<const int> nodes) {
    // A subtree is a run of indices, so the first and last node decide.
    const auto [first, last] = std::ranges::minmax(nodes);
    int ancestor = first;
    while (ancestor < last) ancestor = tree.parent[ancestor];
    return ancestor;
}

std::vector<int> marked_below(const Tree& tree, std::span<const int> marked) {
    std::vector<int> count(tree.size());
    for (const int node : marked) count[node] = 1;
    for (int node = 0; node < tree.root(); ++node) count[tree.parent[node]] += count[node];
    return count;
}

std::vector<int> tip_counts(const Tree& tree) {
    std::vector<int> tips;
    for (int node = 0; node < tree.size(); ++node) {
        if (tree.is_tip(node)) tips.push_back(node);
    }
    return marked_below(tree, tips);
}

Tree keep_sequences(const Tree& tree, std::span<const int> rows) {
    const std::vector<int> tips = tips_by_sequence(tree);
    Tree nodes = tree;
    // What takes each node's place: itself, its only remaining descendant, or nothing.
    std::vector<int> stand_in(tree.size(), kNone);
    for (int row = 0; row < std::ssize(rows); ++row) {
        const int tip = tips[rows[row]];
        stand_in[tip] = tip;
        nodes.sequence[tip] = row;
    }
    std::vector<std::vector<int>> below(tree.size());
    for (int node = 0; node < tree.size(); ++node) {
        if (below[node].size() > 1) stand_in[node] = node;
        if (below[node].size() == 1) {
            stand_in[node] = below[node].front();
            nodes.length[stand_in[node]] += tree.length[node];
        }
        if (stand_in[node] != kNone && node != tree.root())
            below[tree.parent[node]].push_back(stand_in[node]);
    }
    nodes.length[stand_in.back()] = tree.length.back();
    return in_postorder(nodes, below, stand_in.back());
}

std::vector<int> internal_nodes(const Tree& tree) {
    std::vector<int> nodes;
    for (int node = tree.root(); node >= 0; --node) {
        if (!tree.is_tip(node)) nodes.push_back(node);
    }
    return nodes;
}

}  // namespace esr::inline core
