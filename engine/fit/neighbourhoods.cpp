#include "engine/fit/neighbourhoods.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace esr::inline fit {
namespace {

/// Of a polytomy's children, a margin takes about so many. They leave little doubt of its residues.
constexpr std::size_t kMostChildren = 64;

/// Whether a margin takes child k of so many.
bool is_sampled(std::size_t k, std::size_t children) { return k % (1 + children / kMostChildren) == 0; }

NearestTip further(const NearestTip& from, double length) {
    return {from.rank + length, from.distance + length, from.tip};
}

void keep_nearer(NearestTip& best, const NearestTip& other) {
    if (other.rank < best.rank) best = other;
}

/// The nodes of each part, in order. A part is a run of siblings, with what other parts have left below them.
std::vector<std::vector<int>> cut(const Tree& tree, int size) {
    std::vector<std::vector<int>> parts, open(tree.size());
    for (int node = 0; node < tree.root(); ++node) {
        std::vector<int>& run = open[tree.parent[node]];
        open[node].push_back(node);
        std::ranges::copy(std::exchange(open[node], {}), std::back_inserter(run));
        if (std::ssize(run) >= size) parts.push_back(std::exchange(run, {}));
    }
    if (!open.back().empty()) parts.push_back(std::move(open.back()));
    return parts;
}

/// The nodes that are not replaced.
std::set<int> with_margin(const Tree& tree, const std::vector<std::vector<int>>& below,
                          const std::vector<int>& own, int margin) {
    std::set<int> kept(own.begin(), own.end());
    for (const int node : own) kept.insert(tree.parent[node]);
    std::vector<int> edge(kept.begin(), kept.end());
    const auto reach = [&](int node) {
        if (node != kNone && kept.insert(node).second) edge.push_back(node);
    };
    for (int step = 0; step < margin; ++step) {
        for (const int node : std::exchange(edge, {})) {
            reach(tree.parent[node]);
            for (std::size_t k = 0; k < below[node].size(); ++k)
                if (is_sampled(k, below[node].size())) reach(below[node][k]);
        }
    }
    return kept;
}

Neighbourhood neighbourhood(const Tree& tree, const std::vector<std::vector<int>>& below,
                            const NearestTips& nearest, const std::vector<int>& own, int margin) {
    const std::set<int> kept = with_margin(tree, below, own, margin);
    const int top = *kept.rbegin();
    // It is built in preorder, from the last child to the first, and then turned round.
    Neighbourhood result;
    const auto add = [&](int parent, double length, int sequence, int origin) {
        result.tree.parent.push_back(parent);
        result.tree.length.push_back(length);
        result.tree.sequence.push_back(sequence);
        result.origin.push_back(origin);
        return result.tree.root();
    };
    const auto replace = [&](int parent, const NearestTip& by) {
        if (by.tip != kNone) add(parent, by.distance, tree.sequence[by.tip], kNone);
    };
    replace(add(kNone, 0, kNone, kNone), nearest.above[top]);
    std::vector<std::pair<int, int>> waiting;  // A node, and the place of its parent.
    const auto descend = [&](int node, int place) {
        for (std::size_t k = 0; k < below[node].size(); ++k) {
            if (is_sampled(k, below[node].size()) || kept.contains(below[node][k]))
                waiting.emplace_back(below[node][k], place);
        }
    };
    descend(top, 0);
    while (!waiting.empty()) {
        const auto [node, parent] = waiting.back();
        waiting.pop_back();
        if (!kept.contains(node) && !tree.is_tip(node)) {
            replace(parent, further(nearest.below[node], tree.length[node]));
            continue;
        }
        descend(node, add(parent, tree.length[node], tree.sequence[node], node));
    }
    for (int& parent : result.tree.parent) parent = parent == kNone ? kNone : result.tree.root() - parent;
    for (std::vector<int>* values : {&result.tree.parent, &result.tree.sequence, &result.origin})
        std::ranges::reverse(*values);
    std::ranges::reverse(result.tree.length);
    result.tree.label.resize(result.origin.size());
    for (const int node : result.origin)
        result.is_own.push_back(static_cast<char>(std::ranges::binary_search(own, node)));
    return result;
}

}  // namespace

NearestTips nearest_tips(const Tree& tree, std::span<const double> lengths,
                         std::span<const double> handicaps) {
    NearestTips nearest{std::vector<NearestTip>(tree.size()), std::vector<NearestTip>(tree.size())};
    // Until the pass down, `above` has the nearest below a node's earlier siblings, seen from their parent.
    for (int node = 0; node < tree.size(); ++node) {
        if (tree.is_tip(node)) nearest.below[node] = {handicaps[node], 0, node};
        if (node == tree.root()) break;
        nearest.above[node] = nearest.below[tree.parent[node]];
        keep_nearer(nearest.below[tree.parent[node]], further(nearest.below[node], lengths[node]));
    }
    // By parent: the nearest above it, or below the children that have been passed.
    std::vector<NearestTip> passed(tree.size());
    for (int node = tree.root() - 1; node >= 0; --node) {
        NearestTip& others = passed[tree.parent[node]];
        keep_nearer(nearest.above[node], others);
        passed[node] = nearest.above[node] = further(nearest.above[node], lengths[node]);
        keep_nearer(others, further(nearest.below[node], lengths[node]));
    }
    return nearest;
}

std::vector<Neighbourhood> neighbourhoods(const Tree& tree, const NearestTips& nearest, int size,
                                          int margin) {
    const std::vector<std::vector<int>> below = children(tree);
    std::vector<Neighbourhood> result;
    for (const std::vector<int>& own : cut(tree, size))
        result.push_back(neighbourhood(tree, below, nearest, own, margin));
    return result;
}

}  // namespace esr::inline fit
