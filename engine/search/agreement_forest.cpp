#include "engine/search/agreement_forest.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "models/vectors.hpp"

namespace esr::inline search {
namespace {

constexpr std::array<int, 3> kAlone{kNone, kNone, kNone};

int stem(const Forest& forest, int tip) { return forest.neighbours[tip][0]; }

void cut_tip(Forest& forest, int tip) {
    if (stem(forest, tip) != kNone) forest.cut(tip, stem(forest, tip));
}

/// Two tips on one node.
using Cherry = std::array<int, 2>;

/// A tree, and a forest that is being cut until the tree has all its pieces (Whidden and Zeh 2009).
struct Comparison {
    Forest tree, forest;
    std::vector<int> pending = counting(tree.tips);  ///< Has a tip of each of the tree's cherries.

    /// A cherry of the tree that the forest contradicts. The others lose a tip on the way.
    std::optional<Cherry> next_conflict() {
        while (!pending.empty()) {
            const int tip = pending.back(), node = stem(tree, tip);
            const int other =
                node == kNone || tree.is_tip(node) ? kNone : std::ranges::min(tree.beyond(node, tip));
            if (other == kNone || !tree.is_tip(other)) {
                pending.pop_back();
                continue;
            }
            auto [kept, lost] = Cherry{std::min(tip, other), std::max(tip, other)};
            if (stem(forest, kept) == kNone) {
                std::swap(kept, lost);
            } else if (const int at = stem(forest, lost);
                       at != kNone && at != kept && at != stem(forest, kept)) {
                return Cherry{kept, lost};
            }
            cut_tip(tree, lost);
            cut_tip(forest, lost);
            pending.back() = kept;
        }
        return std::nullopt;
    }
};

/// The nodes of a tip's tree, each after its parent, with that tip as the root.
struct Rooted {
    std::vector<int> order, parent, depth;

    Rooted(const Forest& forest, int root)
        : order{root}, parent(forest.neighbours.size(), kNone), depth(parent.size()) {
        for (std::size_t k = 0; k < order.size(); ++k) {
            const int node = order[k];
            for (const int next : forest.neighbours[node]) {
                if (next == kNone || next == parent[node]) continue;
                parent[next] = node;
                depth[next] = depth[node] + 1;
                order.push_back(next);
            }
        }
    }

    /// In branches. The limit keeps the time linear on a deep tree.
    [[nodiscard]] int distance(int a, int b) const {
        constexpr int kFar = 64;
        int steps = 0;
        for (; a != b && steps < kFar; ++steps) {
            int& deeper = depth[a] > depth[b] ? a : b;
            deeper = parent[deeper];
        }
        return steps;
    }
};

/// Without the nodes that have no neighbours. The others keep their order.
Forest compacted(const Forest& forest) {
    Forest kept;
    std::vector<int> place(forest.neighbours.size());
    for (int node = 0; node < std::ssize(place); ++node) {
        if (forest.neighbours[node] == kAlone) continue;
        place[node] = static_cast<int>(kept.neighbours.size());
        kept.neighbours.push_back(forest.neighbours[node]);
        kept.tips += forest.is_tip(node) ? 1 : 0;
    }
    for (auto& around : kept.neighbours)
        for (int& next : around) next = next == kNone ? kNone : place[next];
    return kept;
}

/// Some best forest cuts off a tip of the conflicting cherry, or the first or the last subtree on the path
/// between the two. Removing the nodes beside both tips does all of that, and so saves at least one cut.
int disjoint_conflicts(Comparison comparison) {
    Forest& forest = comparison.forest;
    int conflicts = 0;
    for (; const std::optional<Cherry> cherry = comparison.next_conflict(); ++conflicts) {
        for (const int tip : *cherry) {
            const int node = stem(forest, tip);
            if (node != kNone && !forest.is_tip(node)) {
                const auto [left, right] = forest.beyond(node, tip);
                forest.cut(tip, node);
                forest.cut(left, right);
            }
            cut_tip(forest, tip);
        }
    }
    return conflicts;
}

/// For each subtree on the path between two tips, its top node. None if they are in different trees.
std::vector<int> subtrees_between(const Forest& forest, Cherry tips) {
    const Rooted rooted(forest, tips[0]);
    std::vector<int> subtrees;
    for (int from = tips[1], node = rooted.parent[from]; node != kNone && node != tips[0];
         from = std::exchange(node, rooted.parent[node])) {
        const auto [left, right] = forest.beyond(node, from);
        subtrees.push_back(left == rooted.parent[node] ? right : left);
    }
    return subtrees;
}

bool agrees_within(Comparison comparison, int cuts, std::int64_t& work) {
    work -= comparison.tree.tips;
    const std::optional<Cherry> cherry = comparison.next_conflict();
    if (!cherry) return true;
    if (cuts == 0 || work < 0 || disjoint_conflicts(comparison) > cuts) return false;
    for (const int tip : *cherry) {
        Comparison next = comparison;
        cut_tip(next.forest, tip);
        if (agrees_within(std::move(next), cuts - 1, work)) return true;
    }
    // If neither tip is cut off, they are a cherry of one piece, so one subtree at most stays between them.
    const std::vector<int> subtrees = subtrees_between(comparison.forest, *cherry);
    const int left = cuts + 1 - static_cast<int>(subtrees.size());
    if (left < 0) return false;
    const Rooted rooted(comparison.forest, cherry->front());
    return std::ranges::any_of(subtrees, [&](int spared) {
        Comparison next = comparison;
        for (const int top : subtrees)
            if (top != spared) next.forest.cut(top, rooted.parent[top]);
        return agrees_within(std::move(next), left, work);
    });
}

/// A tree that is cut into rooted pieces. The top of a piece has no parent.
struct RootedPieces {
    std::vector<int> parent, sibling;
    int cuts = 0;

    RootedPieces(const Forest& tree, const Rooted& rooted)
        : parent(rooted.parent), sibling(parent.size(), kNone) {
        for (const int node : rooted.order) {
            if (tree.is_tip(node)) continue;
            const auto [left, right] = tree.beyond(node, parent[node]);
            sibling[left] = right;
            sibling[right] = left;
        }
    }

    [[nodiscard]] bool is_uncle(int uncle, int node) const { return sibling[parent[node]] == uncle; }

    void cut(int node) {
        ++cuts;
        const int above = std::exchange(parent[node], kNone), heir = std::exchange(sibling[node], kNone);
        if (heir == kNone) return;
        parent[heir] = parent[above];
        sibling[heir] = sibling[above];
        if (sibling[heir] != kNone) sibling[sibling[heir]] = heir;
    }
};

}  // namespace

std::array<int, 2> Forest::beyond(int node, int from) const {
    const auto [a, b, c] = neighbours[node];
    return {a == from ? c : a, b == from ? c : b};
}

void Forest::replace_neighbour(int node, int old, int other) {
    *std::ranges::find(neighbours[node], old) = other;
}

void Forest::cut(int a, int b) {
    for (const auto& [node, from] : {std::pair{a, b}, std::pair{b, a}}) {
        if (!is_tip(node)) {
            const auto [left, right] = beyond(node, from);
            replace_neighbour(left, node, right);
            replace_neighbour(right, node, left);
        }
        neighbours[node] = kAlone;
    }
}

Forest to_forest(const Topology& topology) {
    const int tips = topology.tips;
    const auto node_of = [&](int end) { return end < tips ? end : tips + (end - tips) / 3; };
    Forest forest{tips, std::vector(2 * tips - 2, kAlone)};
    for (int end = 0; end < topology.ends(); ++end)
        forest.replace_neighbour(node_of(end), kNone, node_of(topology.across[end]));
    return forest;
}

TreePair without_common_subtrees(TreePair trees) {
    Comparison comparison{std::move(trees.first), std::move(trees.second)};
    while (comparison.next_conflict()) comparison.pending.pop_back();
    return {compacted(comparison.tree), compacted(comparison.forest)};
}

int tbr_lower_bound(const TreePair& trees) {
    return std::max(disjoint_conflicts({trees.first, trees.second}),
                    disjoint_conflicts({trees.second, trees.first}));
}

bool within_tbr_moves(const TreePair& trees, int moves, std::int64_t& work) {
    return agrees_within({trees.first, trees.second}, moves, work);
}

int greedy_spr_moves(const Forest& first, const Forest& second, Random& random) {
    const int root = draw_index(random, first.tips);
    const Rooted guide(first, root), whole(second, root);
    RootedPieces pieces(second, whole);
    // By node of the first tree: its nearest tip below, and the node of the second that has what is left of
    // it.
    std::vector<int> nearest = counting(static_cast<int>(guide.parent.size())), match = nearest;
    std::vector<int> upwards(guide.order.rbegin(), guide.order.rend());
    std::erase_if(upwards, [&](int node) { return first.is_tip(node); });
    for (const int node : upwards) {
        const auto [left, right] = first.beyond(node, guide.parent[node]);
        nearest[node] =
            guide.depth[nearest[left]] < guide.depth[nearest[right]] ? nearest[left] : nearest[right];
    }
    for (const int node : upwards) {
        const int above = guide.parent[node];
        const auto [left, right] = first.beyond(node, above);
        int a = match[left], b = match[right];
        if (pieces.parent[a] == kNone || pieces.parent[b] == kNone) {
            match[node] = pieces.parent[a] == kNone ? b : a;
            continue;
        }
        if (pieces.is_uncle(a, b)) std::swap(a, b);
        if (pieces.is_uncle(b, a)) pieces.cut(pieces.sibling[a]);
        if (pieces.sibling[a] == b) {
            match[node] = pieces.parent[a];
            continue;
        }
        // The one to move is probably the one that the second tree puts further from their next relative.
        int relative = root;
        if (above != root) {
            const auto [one, other] = first.beyond(above, guide.parent[above]);
            relative = nearest[one == node ? other : one];
        }
        if (whole.distance(a, relative) + draw_index(random, 3) >
            whole.distance(b, relative) + draw_index(random, 3))
            std::swap(a, b);
        pieces.cut(b);
        match[node] = a;
    }
    return pieces.cuts;
}

}  // namespace esr::inline search
