#include "engine/core/ancestor_deviation.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/core/error.hpp"
#include "engine/core/tree_edit.hpp"

namespace esr::inline core {
namespace {

/// Tips that only branches of the least length part have no halfway point to speak of.
constexpr double kLeastDistance = 100 * kMinLength;

/// a x^2 + b x + c.
struct Parabola {
    double a = 0, b = 0, c = 0;

    [[nodiscard]] double operator()(double x) const { return (a * x + b) * x + c; }
};

/// Over some tips at distances d from another: the sums of 1/d^2, 1/d and 1.
struct Reciprocals {
    double squares = 0, plain = 0, count = 0;
};

struct Deviations {
    /// By node: the sum over the pairs that its branch parts, with the root at x above the node.
    std::vector<Parabola> across;
    double at_top = 0;  ///< The sum over all pairs, with the root at the top node.
    double pairs = 0;
};

/// A pair at distance d, whose ancestor is y from one of them, deviates by 2y/d - 1.
void add_tip(Deviations& sums, const Tree& tree, const std::vector<double>& depth, int tip) {
    const std::vector<int> path = path_to_root(tree, tip);
    std::vector<int> joins(tree.size(), kNone);  // By node: where on the path its lineage joins.
    for (int step = 0; step < std::ssize(path); ++step) joins[path[step]] = step;
    std::vector<Reciprocals> joining(path.size());
    for (int node = tree.root() - 1; node >= 0; --node) {
        if (joins[node] == kNone) joins[node] = joins[tree.parent[node]];
        const double distance = depth[tip] + depth[node] - 2 * depth[path[joins[node]]];
        if (!tree.is_tip(node) || distance < kLeastDistance) continue;
        Reciprocals& sum = joining[joins[node]];
        sum = {sum.squares + 1 / (distance * distance), sum.plain + 1 / distance, sum.count + 1};
        // Each pair comes up twice.
        sums.at_top += std::pow((depth[tip] - depth[node]) / distance, 2) / 2;
        sums.pairs += 0.5;
    }
    Reciprocals beyond;
    for (std::size_t step = path.size() - 1; step > 0; --step) {
        const Reciprocals& more = joining[step];
        beyond = {beyond.squares + more.squares, beyond.plain + more.plain, beyond.count + more.count};
        const double y = depth[tip] - depth[path[step - 1]];
        Parabola& sum = sums.across[path[step - 1]];
        sum.a += 4 * beyond.squares;
        sum.b += 8 * y * beyond.squares - 4 * beyond.plain;
        sum.c += 4 * y * (y * beyond.squares - beyond.plain) + beyond.count;
    }
}

}  // namespace

MadRoot minimal_ancestor_deviation(const Tree& tree) {
    std::vector<double> depth(tree.size());
    for (int node = tree.root() - 1; node >= 0; --node)
        depth[node] = depth[tree.parent[node]] + tree.length[node];
    Deviations sums{std::vector<Parabola>(tree.size())};
    for (int node = 0; node < tree.root(); ++node) {
        if (tree.is_tip(node)) add_tip(sums, tree, depth, node);
    }
    if (sums.pairs == 0) throw InputError("minimal ancestor deviation needs sequences that differ");

    // Moving the root along a branch changes only the pairs that the branch parts.
    const std::vector<int> tips = tip_counts(tree);
    std::vector<double> at_node(tree.size(), sums.at_top);
    std::vector<int> edge(tree.size());  // Branches that part the same tips are one edge.
    std::vector<MadRoot> best(tree.size(), {.deviation = std::numeric_limits<double>::infinity()});
    const std::vector<std::vector<int>> below = children(tree);
    for (int node = tree.root() - 1; node >= 0; --node) {
        if (tips[node] == tips.back()) continue;
        const int parent = tree.parent[node];
        const bool beside_root = tips[parent] == tips.back() && below[parent].size() == 2;
        edge[node] = beside_root ? parent : tips[parent] == tips[node] ? edge[parent] : node;
        const Parabola& across = sums.across[node];
        const double others = at_node[parent] - across(tree.length[node]);
        at_node[node] = others + across(0);
        const double x = across.a > 0 ? std::clamp(-across.b / (2 * across.a), 0.0, tree.length[node]) : 0;
        const double deviation = std::sqrt(std::max(0.0, others + across(x)) / sums.pairs);
        if (deviation < best[edge[node]].deviation) best[edge[node]] = {node, x, deviation};
    }
    std::ranges::stable_sort(best, {}, &MadRoot::deviation);
    best[0].ambiguity = best[1].deviation > 0 ? best[0].deviation / best[1].deviation : 1;
    return best[0];
}

}  // namespace esr::inline core
