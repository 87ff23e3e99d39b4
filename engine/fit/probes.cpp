#include "engine/fit/probes.hpp"

#include <algorithm>
#include <cstdlib>
#include <queue>
#include <utility>

namespace esr {

std::vector<std::vector<int>> branch_neighbours(const Tree& tree, const Branches& branches,
                                                std::span<const double> lengths) {
    static const double kReach = getenv("REACH") ? atof(getenv("REACH")) : 3;
    constexpr std::size_t kMostNeighbours = 128;
    std::vector<std::vector<int>> at_node(tree.size());
    std::vector<std::vector<int>> ends(branches.count());
    for (int node = 0; node < tree.root(); ++node) {
        const int b = branches.parameter[node];
        if (b == kNone) continue;
        for (const int end : {node, tree.parent[node]}) {
            at_node[end].push_back(b);
            ends[b].push_back(end);
        }
    }
    std::vector<std::vector<int>> neighbours(branches.count());
    std::vector<int> seen_from(branches.count(), kNone);
    for (int b = 0; b < branches.count(); ++b) {
        using Visit = std::pair<double, int>;
        std::priority_queue<Visit, std::vector<Visit>, std::greater<>> queue;
        queue.emplace(0, b);
        seen_from[b] = b;
        neighbours[b].push_back(b);
        while (!queue.empty() && queue.top().first <= kReach && neighbours[b].size() < kMostNeighbours) {
            const auto [distance, through] = queue.top();
            queue.pop();
            for (const int end : ends[through]) {
                for (const int next : at_node[end]) {
                    if (seen_from[next] == b || neighbours[b].size() >= kMostNeighbours) continue;
                    seen_from[next] = b;
                    neighbours[b].push_back(next);
                    queue.emplace(distance + std::min(1.0, 0.25 + lengths[next] * branches.columns[next] / 8),
                                  next);
                }
            }
        }
    }
    return neighbours;
}

std::vector<std::vector<int>> independent_sets(const std::vector<std::vector<int>>& neighbours) {
    std::vector<std::vector<int>> sets;
    std::vector<std::vector<int>> sets_touching(neighbours.size());
    for (int b = 0; b < static_cast<int>(neighbours.size()); ++b) {
        std::vector<char> taken(sets.size() + 1);
        for (const int near : neighbours[b]) {
            for (const int set : sets_touching[near]) taken[set] = 1;
        }
        const auto set = static_cast<std::size_t>(std::ranges::find(taken, 0) - taken.begin());
        if (set == sets.size()) sets.emplace_back();
        sets[set].push_back(b);
        for (const int near : neighbours[b]) sets_touching[near].push_back(static_cast<int>(set));
    }
    return sets;
}

std::vector<std::vector<int>> tree_regions(const Tree& tree, const Branches& branches, int count) {
    const std::size_t size = std::max(1, 2 * branches.count() / (3 * count));
    std::vector<std::vector<int>> regions;
    std::vector<std::vector<int>> open(tree.size());
    std::vector<char> placed(branches.count());
    for (int node = 0; node < tree.size(); ++node) {
        const int b = branches.parameter[node];
        if (b != kNone && std::exchange(placed[b], 1) == 0) open[node].push_back(b);
        if (open[node].size() >= size || node == tree.root()) {
            if (!open[node].empty()) regions.push_back(std::move(open[node]));
        } else {
            std::ranges::copy(open[node], std::back_inserter(open[tree.parent[node]]));
        }
        open[node] = std::vector<int>();
    }
    return regions;
}

}  // namespace esr
