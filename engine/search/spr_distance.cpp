#include "engine/search/spr_distance.hpp"

#include <algorithm>
#include <map>

#include "engine/core/tree_edit.hpp"
#include "engine/search/agreement_forest.hpp"
#include "engine/tasks/stop.hpp"

namespace esr::inline search {
namespace {

/// The search keeps a copy of the trees for each move, and could not finish on more tips than this.
constexpr int kMostTipsToSearch = 1000;
/// Greedy forests get this share of the work, and so many tries for each tip at most.
constexpr int kGreedyShare = 10, kTriesPerTip = 8;

/// The subtree in prefix order, with -1 for an inner node, and the child with the least tip first.
std::vector<int> spelling(const Forest& tree, int node, int from) {
    if (tree.is_tip(node)) return {node};
    const auto [left, right] = tree.beyond(node, from);
    std::vector<int> first = spelling(tree, left, node), second = spelling(tree, right, node);
    // The least tip is also the first that is spelt.
    const auto least = [](const std::vector<int>& nodes) {
        return *std::ranges::find_if(nodes, [](int one) { return one != kNone; });
    };
    if (least(second) < least(first)) std::swap(first, second);
    first.insert(first.begin(), kNone);
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

/// Depth first over the moves of the first tree, leaving out the trees that TBR moves could not bring to the
/// second in time (after Whidden and Matsen 2019).
class MoveSearch {
public:
    explicit MoveSearch(std::int64_t work) : work_(work) {}

    /// After this, a "no" means nothing.
    [[nodiscard]] bool gave_up() const { return work_ < 0; }

    bool within(TreePair given, int moves) {
        work_ -= given.first.tips;
        const TreePair trees = without_common_subtrees(std::move(given));
        const Forest& tree = trees.first;
        // Any tree can be built from three tips by moving each of the others.
        if (moves >= tree.tips - 3) return true;
        if (!within_tbr_moves(trees, moves, work_)) return false;
        throw_if_stopped();
        int& too_few = too_few_[{spelling(tree, tree.neighbours[0][0], 0),
                                 spelling(trees.second, trees.second.neighbours[0][0], 0)}];
        if (moves <= too_few) return false;
        for (int node = tree.tips; node < std::ssize(tree.neighbours); ++node) {
            for (const int subtree : tree.neighbours[node])
                if (within_after_moving(trees, subtree, node, moves - 1)) return true;
        }
        too_few = moves;
        return false;
    }

private:
    /// `subtree` hangs from `joint`, and is tried on every other branch of the rest.
    bool within_after_moving(const TreePair& trees, int subtree, int joint, int moves) {
        if (gave_up()) return false;
        Forest rest = trees.first;
        const auto [left, right] = rest.beyond(joint, subtree);
        rest.replace_neighbour(left, joint, right);
        rest.replace_neighbour(right, joint, left);
        for (std::vector<std::pair<int, int>> stack{{left, right}, {right, left}};
             !stack.empty() && !gave_up();) {
            const auto [node, from] = stack.back();
            stack.pop_back();
            if (rest.is_tip(node)) continue;
            for (const int next : rest.beyond(node, from)) {
                TreePair moved{rest, trees.second};
                moved.first.replace_neighbour(node, next, joint);
                moved.first.replace_neighbour(next, node, joint);
                moved.first.neighbours[joint] = {subtree, node, next};
                if (within(std::move(moved), moves)) return true;
                stack.emplace_back(next, node);
            }
        }
        return false;
    }

    std::int64_t work_;
    /// For pairs of trees, the most moves that are known not to join them.
    std::map<std::pair<std::vector<int>, std::vector<int>>, int> too_few_;
};

}  // namespace

bool is_resolved(const Tree& tree) {
    const std::vector<int> tips = tip_counts(tree);
    std::vector<int> below(tree.size());
    for (int node = 0; node < tree.root(); ++node) {
        const int parent = tree.parent[node];
        if (++below[parent] > (tips[parent] == tips.back() ? 3 : 2)) return false;
    }
    return true;
}

std::optional<SprDistance> spr_distance(const Tree& a, const Tree& b, std::int64_t work) {
    if (!is_resolved(a) || !is_resolved(b)) return std::nullopt;
    if (tip_counts(a).back() <= 3) return SprDistance();
    const TreePair trees = without_common_subtrees({to_forest(to_topology(a)), to_forest(to_topology(b))});
    const int tips = trees.first.tips;
    SprDistance distance{tbr_lower_bound(trees), std::max(0, tips - 3)};
    Random random = random_stream(0);
    const std::int64_t tries =
        std::clamp<std::int64_t>(work / kGreedyShare / tips / 2, 1, std::int64_t{kTriesPerTip} * tips);
    for (int k = 0; k < tries && !distance.is_exact(); ++k) {
        distance.upper = std::min(distance.upper, greedy_spr_moves(trees.first, trees.second, random));
        distance.upper = std::min(distance.upper, greedy_spr_moves(trees.second, trees.first, random));
    }
    if (tips > kMostTipsToSearch) return distance;
    for (MoveSearch search(work); !distance.is_exact() && !search.gave_up();) {
        if (search.within(trees, distance.lower)) {
            distance.upper = distance.lower;
        } else if (!search.gave_up()) {
            ++distance.lower;
        }
    }
    return distance;
}

}  // namespace esr::inline search
