#include "engine/search/spr_distance.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "engine/core/random.hpp"
#include "engine/search/splits.hpp"

namespace esr {
namespace {

/// A tree as the sets of tips on the side of each branch that lacks tip 0. The oracle shares no code with the
/// search.
using Clades = std::set<std::uint64_t>;

/// Every tree that one move gives.
std::set<Clades> one_move_away(const Clades& tree) {
    const std::uint64_t all = *tree.rbegin() | 1U;
    std::vector<std::uint64_t> sides(tree.begin(), tree.end());
    for (const std::uint64_t clade : tree) sides.push_back(all ^ clade);
    std::set<Clades> found;
    for (const std::uint64_t moved : sides) {
        const std::uint64_t rest = all ^ moved;
        for (const std::uint64_t side : sides) {
            const std::uint64_t target = side & rest;
            if (target == 0 || target == rest) continue;
            Clades next;
            const auto add = [&](std::uint64_t tips) { next.insert((tips & 1U) != 0 ? all ^ tips : tips); };
            add(target);
            for (const std::uint64_t other : sides) {
                const std::uint64_t kept = other & rest;
                if (kept == 0) add(other);
                if (kept == 0 || kept == rest) continue;
                if ((kept & target) == target) add(kept | moved);
                if ((kept & target) == kept) add(kept);
            }
            found.insert(next);
        }
    }
    found.erase(tree);
    return found;
}

Clades ladder(int tips) {
    Clades tree;
    for (int tip = 1; tip < tips; ++tip)
        tree.insert({std::uint64_t{1} << tip, (std::uint64_t{2} << tip) - 2});
    return tree;
}

Tree tree_of(const Clades& clades) {
    Splits splits;
    for (const std::uint64_t clade : clades) splits[{clade}] = 1;
    return tree_of_splits(splits, std::popcount(*clades.rbegin()) + 1);
}

std::map<Clades, int> breadth_first(const Clades& start) {
    std::map<Clades, int> distances{{start, 0}};
    std::vector<Clades> queue{start};
    for (std::size_t k = 0; k < queue.size(); ++k) {
        const int distance = distances[queue[k]] + 1;
        for (const Clades& next : one_move_away(queue[k]))
            if (distances.emplace(next, distance).second) queue.push_back(next);
    }
    return distances;
}

void expect_distances_from(const Clades& start, std::size_t trees) {
    const std::map<Clades, int> distances = breadth_first(start);
    ASSERT_EQ(distances.size(), trees);
    const Tree first = tree_of(start);
    for (const auto& [clades, expected] : distances) {
        const Tree second = tree_of(clades);
        for (const SprDistance found :
             {spr_distance(first, second).value(), spr_distance(second, first).value()})
            ASSERT_EQ(std::pair(found.lower, found.upper), std::pair(expected, expected));
        // Wherever the search is cut short, its bounds hold.
        for (const int work : {0, 30, 300}) {
            const SprDistance bounds = spr_distance(first, second, work).value();
            ASSERT_LE(bounds.lower, expected);
            ASSERT_GE(bounds.upper, expected);
        }
    }
}

// Seven tips have two shapes, so but for the tips' names these are all pairs of trees.
TEST(SprDistance, SlowEqualsBreadthFirstSearchOnSevenTips) {
    EXPECT_EQ(one_move_away(ladder(7)).size(), 2 * (7 - 3) * (2 * 7 - 7));  // Allen and Steel's count.
    expect_distances_from(ladder(7), 945);
    Clades three_cherries = ladder(7);
    three_cherries.erase(0b1110);
    three_cherries.insert(0b11000);
    expect_distances_from(three_cherries, 945);
}

TEST(SprDistance, EqualsBreadthFirstSearchOnSixTips) { expect_distances_from(ladder(6), 105); }

TEST(SprDistance, SlowFollowsARandomWalk) {
    Random random = random_stream(1);
    const Tree first = tree_of(ladder(14));
    Clades clades = ladder(14);
    for (int moves = 1, before = 0; moves <= 6; ++moves) {
        const std::set<Clades> next = one_move_away(clades);
        clades = *std::next(next.begin(), draw_index(random, static_cast<int>(next.size())));
        const SprDistance found = spr_distance(first, tree_of(clades)).value();
        ASSERT_TRUE(found.is_exact());
        EXPECT_LE(std::abs(found.lower - before), 1);
        before = found.lower;
    }
}

}  // namespace
}  // namespace esr
