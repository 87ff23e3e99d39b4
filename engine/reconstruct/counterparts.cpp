#include "engine/reconstruct/counterparts.hpp"

#include <algorithm>

#include "engine/core/rooting.hpp"
#include "engine/core/tree_edit.hpp"
#include "models/vectors.hpp"

namespace esr::inline reconstruct {
namespace {

/// The first node from the root down that has several children.
int top_fork(const Tree& tree) { return common_ancestor(tree, tips_by_sequence(tree)); }

}  // namespace

Tree rooted_like(const Tree& reference, const Tree& tree) {
    const std::vector<int> sides = children(reference)[top_fork(reference)];
    const std::vector<int> sizes = tip_counts(reference), tips = tips_by_sequence(tree);
    // In postorder, the first child's subtree is all the nodes up to it.
    std::vector<int> side;
    for (int node = 0; node <= sides[0]; ++node)
        if (reference.is_tip(node)) side.push_back(tips[reference.sequence[node]]);
    const std::vector<int> below = tip_counts(tree), shared = marked_below(tree, side);
    const int all = below.back();
    const auto misplaced = [&](int node) { return sizes[sides[0]] + below[node] - 2 * shared[node]; };
    const int best = std::ranges::min(counting(tree.root()), {}, [&](int node) {
        return below[node] == all ? all : std::min(misplaced(node), all - misplaced(node));
    });
    // A top node with three children lies at the far end of the first one's branch.
    const double edge = reference.length[sides[0]] + reference.length[sides[1]];
    const double share = sides.size() > 2 ? 1 : edge > 0 ? reference.length[sides[0]] / edge : 0.5;
    return root_above(tree, best, tree.length[best] * (2 * misplaced(best) <= all ? share : 1 - share));
}

std::vector<int> counterparts(const Tree& reference, const Tree& other) {
    if (reference.parent == other.parent && reference.sequence == other.sequence)
        return counting(other.size());
    const std::vector<int> tips = tips_by_sequence(other);
    std::vector<int> places(reference.size(), kNone);
    for (int node = 0; node < reference.root(); ++node) {
        if (reference.is_tip(node)) places[node] = tips[reference.sequence[node]];
        int& joined = places[reference.parent[node]];
        if (joined == kNone) joined = places[node];
        for (int own = places[node]; own != joined;) {
            int& lower = own < joined ? own : joined;
            lower = other.parent[lower];
        }
    }
    return places;
}

std::vector<char> shared_clades(const Tree& reference, const Tree& other) {
    const std::vector<int> places = counterparts(reference, other), sizes = tip_counts(reference),
                           theirs = tip_counts(other);
    std::vector<char> shared(reference.size());
    for (int node = 0; node < reference.size(); ++node)
        shared[node] = static_cast<char>(sizes[node] == theirs[places[node]]);
    const int top = top_fork(reference);
    const bool same_root =
        std::ranges::all_of(children(reference)[top], [&](int child) { return shared[child] != 0; });
    std::fill(shared.begin() + top, shared.end(), static_cast<char>(same_root));
    return shared;
}

}  // namespace esr::inline reconstruct
