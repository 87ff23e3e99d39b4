#include "engine/core/tree.hpp"

#include <algorithm>
#include <numeric>

namespace esr::inline core {

std::vector<std::vector<int>> children(const Tree& tree) {
    std::vector<std::vector<int>> result(tree.size());
    for (int node = 0; node < tree.root(); ++node) result[tree.parent[node]].push_back(node);
    return result;
}

std::string full_label(const Tree& tree, int node) {
    const std::string& label = tree.label[node];
    if (tree.support.empty() || tree.support[node].empty()) return label;
    return label.empty() ? tree.support[node] : label + '/' + tree.support[node];
}

double total_length(const Tree& tree) {
    return std::accumulate(tree.length.begin(), tree.length.end() - 1, 0.0);
}

std::vector<int> tips_by_sequence(const Tree& tree) {
    std::vector<int> tips(std::ranges::max(tree.sequence) + 1, kNone);
    for (int node = 0; node < tree.size(); ++node) {
        if (tree.sequence[node] != kNone) tips[tree.sequence[node]] = node;
    }
    return tips;
}

std::vector<int> path_to_root(const Tree& tree, int tip) {
    std::vector<int> path;
    for (int node = tip; node != kNone; node = tree.parent[node]) path.push_back(node);
    return path;
}

}  // namespace esr::inline core
