#include "engine/core/rooting.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

#include "engine/core/error.hpp"
#include "engine/core/node_names.hpp"
#include "engine/core/tree_edit.hpp"

namespace esr::inline core {
namespace {

constexpr std::size_t kMostNamed = 5;
/// A root's branch has no length if it is a program's least length, or under this share of the two.
constexpr double kLeastRootShare = 1e-3;

/// The middle of a path, as a node and a distance above it. The path is given as the nodes below its
/// branches.
std::pair<int, double> middle_of_path(const Tree& tree, const std::vector<int>& one_side,
                                      const std::vector<int>& other_side) {
    const auto length_of = [&](const std::vector<int>& side) {
        double sum = 0;
        for (const int node : side) sum += tree.length[node];
        return sum;
    };
    const double one = length_of(one_side);
    const double other = length_of(other_side);
    const std::vector<int>& longer = one >= other ? one_side : other_side;
    double left = (one + other) / 2;
    for (const int node : longer) {
        if (left <= tree.length[node]) return {node, left};
        left -= tree.length[node];
    }
    return {longer.back(), tree.length[longer.back()]};
}

/// From `node` up to, but without, its ancestor `top`.
std::vector<int> path_up(const Tree& tree, int node, int top) {
    std::vector<int> path;
    for (; node != top; node = tree.parent[node]) path.push_back(node);
    return path;
}

/// One of the two groups that the branch above a node parts.
struct Side {
    int node = kNone;
    bool below = true;
};

/// The side with the least `cost(marked tips, all tips)`.
template <class Cost>
Side best_side(const Tree& tree, const std::vector<int>& marked, Cost cost) {
    const std::vector<int> tips = tip_counts(tree);
    Side best;
    int least = std::numeric_limits<int>::max();
    for (int node = 0; node < tree.root(); ++node) {
        for (const bool below : {true, false}) {
            const int here = below ? cost(marked[node], tips[node])
                                   : cost(marked.back() - marked[node], tips.back() - tips[node]);
            if (here >= least) continue;
            least = here;
            best = {node, below};
        }
    }
    return best;
}

std::vector<int> tips_of(const Tree& tree, Side side) {
    std::vector<bool> under(tree.size());
    std::vector<int> tips;
    for (int node = tree.root(); node >= 0; --node) {
        under[node] = node == side.node || (node != tree.root() && under[tree.parent[node]]);
        if (tree.is_tip(node) && under[node] == side.below) tips.push_back(node);
    }
    std::ranges::reverse(tips);
    return tips;
}

std::string list_tips(const Tree& tree, const std::vector<int>& tips) {
    std::vector<std::string_view> names;
    for (const int tip : std::span(tips).first(std::min(tips.size(), kMostNamed)))
        names.push_back(tree.label[tip]);
    const std::string more =
        tips.size() > kMostNamed ? fmt::format(" and {} more", tips.size() - kMostNamed) : "";
    return fmt::format("'{}'{}", fmt::join(names, "', '"), more);
}

/// The group that differs least from the outgroup shows which tips break it.
[[noreturn]] void refuse_outgroup(const Tree& tree, const std::vector<int>& marked) {
    // Of two groups that differ equally, the larger is taken: a tip is more often forgotten than misplaced.
    const auto misplaced = [&](int inside, int all) {
        return 3 * (marked.back() - inside) + 2 * (all - inside);
    };
    const std::vector<int> group = tips_of(tree, best_side(tree, marked, misplaced));
    std::vector<int> strays, intruders;
    for (int node = 0; node < tree.size(); ++node) {
        const bool in_group = std::ranges::binary_search(group, node);
        if (tree.is_tip(node) && in_group != (marked[node] > 0))
            (in_group ? intruders : strays).push_back(node);
    }
    std::string message = "no branch parts the outgroup from the other sequences.";
    if (!strays.empty()) message += " Apart from the rest of it: " + list_tips(tree, strays) + ".";
    if (!intruders.empty()) message += " Within it, but not named: " + list_tips(tree, intruders) + ".";
    throw InputError(message);
}

}  // namespace

bool is_rooted(const Tree& tree) { return std::ranges::count(tree.parent, tree.root()) <= 2; }

Tree root_above(const Tree& tree, int node, double distance) {
    Tree nodes = separate_supports(tree);
    const std::vector<std::string> supports = nodes.support;

    std::vector<std::vector<int>> below = children(tree);
    const int root = tree.size();
    below.push_back({node});
    nodes.length.push_back(0);
    nodes.label.emplace_back();
    // That name must not stay on a node that is no longer the root.
    if (std::string& top = nodes.label[tree.root()]; top == "Root" || top == "root" || top == "ROOT")
        std::swap(top, nodes.label[root]);
    nodes.support.emplace_back();
    nodes.sequence.push_back(kNone);
    nodes.length[node] = distance;

    // Turn each branch on the way to the old root around.
    std::vector<int> turned{root};
    for (int lower = node; lower != tree.root(); lower = tree.parent[lower]) {
        const int upper = tree.parent[lower];
        std::erase(below[upper], lower);
        below[turned.back()].push_back(upper);
        nodes.length[upper] = tree.length[lower] - (lower == node ? distance : 0);
        nodes.support[upper] = supports[lower];
        turned.push_back(upper);
    }

    // A stem above the old root now leads to no sequence.
    while (turned.size() > 2 && below[turned.back()].empty()) {
        turned.pop_back();
        below[turned.back()].pop_back();
    }
    const int old_root = turned.back();
    if (below[old_root].size() == 1) {
        const int child = below[old_root].front();
        if (!tree.is_tip(child) && nodes.support[child].empty())
            nodes.support[child] = nodes.support[old_root];
        const bool same_edge = turned.size() == 2;
        if (same_edge || nodes.label[old_root].empty()) {
            nodes.length[child] += nodes.length[old_root];
            below[turned[turned.size() - 2]].back() = child;
            if (nodes.label[root].empty()) nodes.label[root] = nodes.label[old_root];
        }
    }
    return in_postorder(nodes, below, root);
}

std::vector<int> bracketed_tips(const Tree& tree, std::span<const int> tips) {
    const std::vector<int> marked = marked_below(tree, tips);
    const auto size = [&](int inside, int all) { return inside == marked.back() ? all : tree.size(); };
    std::vector<int> group = tips_of(tree, best_side(tree, marked, size));
    const auto held = std::ranges::count_if(group, [&](int tip) { return marked[tip] > 0; });
    if (held == marked.back() && 2 * std::ssize(group) <= tip_counts(tree).back()) return group;
    return {tips.begin(), tips.end()};
}

Tree root_by_outgroup(const Tree& tree, std::span<const int> tips) {
    const std::vector<int> inside = marked_below(tree, tips);
    const std::vector<int> all = tip_counts(tree);
    const int wanted = inside.back();
    if (wanted == 0 || wanted == all.back()) {
        throw InputError("the outgroup must hold some of the sequences, but not all");
    }
    // One edge is several branches where it passes through a two-child root or single-child nodes.
    std::vector<int> outgroup_side;
    std::vector<int> other_side;
    for (int node = 0; node < tree.root(); ++node) {
        if (inside[node] == wanted && all[node] == wanted) outgroup_side.push_back(node);
        if (inside[node] == 0 && all[node] == all.back() - wanted) other_side.push_back(node);
    }
    if (outgroup_side.empty() && other_side.empty()) refuse_outgroup(tree, inside);
    if (outgroup_side.empty()) std::swap(outgroup_side, other_side);
    const auto [node, distance] = middle_of_path(tree, outgroup_side, other_side);
    return root_above(tree, node, distance);
}

Tree root_at_midpoint(const Tree& tree) {
    std::vector<double> height(tree.size());
    std::vector<int> furthest(tree.size(), kNone);
    double longest = -1;
    int ends[2] = {kNone, kNone};
    int top = kNone;
    for (int node = 0; node < tree.root(); ++node) {
        if (tree.is_tip(node)) furthest[node] = node;
        const int parent = tree.parent[node];
        const double reach = height[node] + tree.length[node];
        if (furthest[parent] != kNone && height[parent] + reach > longest) {
            longest = height[parent] + reach;
            ends[0] = furthest[parent];
            ends[1] = furthest[node];
            top = parent;
        }
        if (furthest[parent] == kNone || reach > height[parent]) {
            height[parent] = reach;
            furthest[parent] = furthest[node];
        }
    }
    if (top == kNone) throw InputError("a midpoint needs at least two sequences");
    const auto [node, distance] =
        middle_of_path(tree, path_up(tree, ends[0], top), path_up(tree, ends[1], top));
    return root_above(tree, node, distance);
}

bool center_root(Tree& tree) {
    const std::vector<std::vector<int>> below = children(tree);
    int fork = tree.root();
    while (below[fork].size() == 1) fork = below[fork].front();
    if (below[fork].size() != 2) return false;
    double& one = tree.length[below[fork][0]];
    double& other = tree.length[below[fork][1]];
    const double sum = one + other;
    if (one == other || std::min(one, other) > std::max(2 * kMinLength, kLeastRootShare * sum)) return false;
    one = other = sum / 2;
    return true;
}

}  // namespace esr::inline core
