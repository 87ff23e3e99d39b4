// What serves trees of thousands of sequences, beside naive ways to the same results.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "engine/core/rooting.hpp"
#include "engine/parsimony/fitch.hpp"
#include "engine/parsimony/growth.hpp"
#include "engine/search/starts.hpp"
#include "io/formats/model/model_string.hpp"
#include "tests/support/searches.hpp"

namespace esr {
namespace {

/// From scratch. The topology may lack its last sequences.
int parsimony_cost(const Alignment& alignment, const Topology& topology, std::span<const int> weights) {
    const std::vector<int> order = branches_in_order(topology);
    int cost = 0;
    for (int j = 0; j < alignment.columns(); ++j) {
        std::vector<StateSet> sets(topology.ends());
        for (auto end = order.rbegin(); end != order.rend(); ++end) {
            if (topology.is_tip(*end)) {
                sets[*end] = alignment.states(*end, j);
                continue;
            }
            const StateSet a = sets[topology.across[topology.next(*end)]];
            const StateSet b = sets[topology.across[topology.previous(*end)]];
            sets[*end] = fitch_set(a, b);
            cost += (a & b) == 0 ? weights[j] : 0;
        }
        cost += (sets[order.front()] & alignment.states(0, j)) == 0 ? weights[j] : 0;
    }
    return cost;
}

FacingSets random_sets(const Alignment& alignment, int sequences, Random& random) {
    FacingSets tree(alignment, 0, 1);
    for (int row = 2; row < sequences; ++row) {
        const std::vector<int> branches = branches_in_order(tree.topology());
        tree.add(row, branches[draw_index(random, static_cast<int>(branches.size()))]);
    }
    return tree;
}

TEST(LargeTree, PlacesEachSequenceOnTheCheapestOfAllBranches) {
    Random random = random_stream(1);
    // More branches than one vector holds, and more misses than a byte counts.
    for (const auto& [size, columns] : {std::pair{3, 20}, {40, 30}, {6, 700}}) {
        const Alignment alignment =
            test::random_alignment(random, size + 4, columns, "ARNDCQEGHILKMFPSTWYV-");
        const std::vector<int> ones(columns, 1), added = counting(4, size);
        FacingSets tree = random_sets(alignment, size, random);
        const std::vector<int> found = cheapest_branches(tree, alignment, added, random);
        for (std::size_t k = 0; k < added.size(); ++k) {
            const auto cost_at = [&](int end) {
                FacingSets larger = tree;
                larger.add(added[k], end);
                return parsimony_cost(alignment, larger.topology(), ones);
            };
            EXPECT_EQ(cost_at(found[k]),
                      std::ranges::min(vector_of(branches_in_order(tree.topology()), cost_at)));
        }
    }
}

TEST(LargeTree, TiedPlacesAreAllTaken) {
    Random random = random_stream(2);
    const Alignment alignment = test::random_alignment(random, 2000, 3, "A");
    FacingSets tree = random_sets(alignment, 50, random);
    const std::vector<int> found = cheapest_branches(tree, alignment, counting(1950, 50), random);
    for (const int end : branches_in_order(tree.topology()))
        EXPECT_NEAR(static_cast<double>(std::ranges::count(found, end)), 20, 18);
}

TEST(LargeTree, RegraftsSaveWhatTheySayAndEndWhereNoMoveSaves) {
    Random random = random_stream(3);
    for (const int size : {4, 9, 20}) {
        Alignment alignment = test::related_sequences(random, size, 25, 0.3);
        alignment.rows[2].replace(0, 10, "------XBZ-");
        const auto weights =
            vector_of(counting(25), [&](int /*column*/) { return 1 + draw_index(random, 5); });
        FacingSets tree = random_sets(alignment, size, random);
        int cost = parsimony_cost(alignment, tree.topology(), weights);
        for (std::int64_t saved = 1; saved > 0;) {
            saved = regraft_subtrees(tree, weights, 100, 1000);
            cost -= static_cast<int>(saved);
            ASSERT_EQ(parsimony_cost(alignment, tree.topology(), weights), cost);
        }
        for (int end = size; end < tree.topology().ends(); ++end) {
            FacingSets pruned = tree;
            const int gap = pruned.prune(end);
            for (const int target : branches_around(pruned.topology(), gap, size)) {
                FacingSets moved = pruned;
                moved.graft(end, target);
                EXPECT_GE(parsimony_cost(alignment, moved.topology(), weights), cost);
            }
        }
    }
}

TEST(LargeTree, TheStartRecoversATreeFromDataThatFitItPerfectly) {
    Random random = random_stream(4);
    for (const int tips : {3, 4, 50, kMostJoined + 20}) {
        Alignment alignment = test::random_alignment(random, tips, 0, "");
        const Tree tree = to_tree(random_sets(alignment, tips, random).topology());
        for (const Split& split : node_splits(tree))
            for (int row = 0; row < tips; ++row)
                alignment.rows[row] += ((split[row / 64] >> (row % 64)) & 1U) != 0 ? 'A' : 'C';
        const Topology found = tips > kMostJoined ? starting_tree(alignment) : grown_tree(alignment, random);
        EXPECT_EQ(robinson_foulds(to_tree(found), tree), 0);
        EXPECT_GT(std::ranges::min(found.length), kMinLength);
    }
}

TEST(LargeTree, SupportsInPiecesAreThoseOfTheWholeTree) {
    Random random = random_stream(6);
    const Alignment alignment = test::related_sequences(random, 40, 50, 0.25);
    const Partition model = parse_model("LG+G4{0.8}");
    Fit fitted =
        fit_model(inline_executor(), {alignment, quick_tree(inline_executor(), alignment, model), model});
    fitted.tree = root_at_midpoint(fitted.tree);
    const std::vector<double> whole = abayes_support(inline_executor(), alignment, fitted);
    // Each of the root's two branches has their edge's support, unless that leads to a tip.
    EXPECT_GE(std::ranges::count_if(whole, [](double value) { return !std::isnan(value); }), 37);
    EXPECT_GT(std::ranges::count_if(whole, [](double value) { return value > 0.4 && value < 0.9; }), 3);
    for (const int most_tips : {8, 16}) {
        const std::vector<double> found = abayes_in_pieces(inline_executor(), alignment, fitted, most_tips);
        for (int node = 0; node < fitted.tree.size(); ++node) {
            EXPECT_EQ(std::isnan(found[node]), std::isnan(whole[node]));
            EXPECT_FALSE(std::abs(found[node] - whole[node]) > 0.005) << found[node] << " " << whole[node];
        }
    }
}

/// Few sequences, so that they share many splits; with polytomies, and with any root.
std::vector<Tree> varied_trees(Random& random, int tips, int count) {
    std::vector<Tree> trees;
    while (std::ssize(trees) < count) {
        const bool repeats = !trees.empty() && draw_index(random, 2) == 0;
        Tree tree = repeats ? trees.back() : test::random_tree(random, tips, true);
        if (const int node = draw_index(random, tree.root()); draw_index(random, 2) == 0)
            tree = root_above(tree, node, tree.length[node] / 3);
        trees.push_back(std::move(tree));
    }
    return trees;
}

TEST(LargeTree, SharedSplitsAreThoseOfTheBitSets) {
    Random random = random_stream(5);
    for (int trial = 0; trial < 200; ++trial) {
        const int tips = 4 + trial % 9;
        const std::vector<Tree> trees = varied_trees(random, tips, 1 + trial % 7);
        const Splits shares = split_frequencies(trees), first = split_lengths(trees[0]);
        Splits majority;
        for (const Tree& tree : trees) {
            const Splits own = split_lengths(tree);
            std::size_t shared = 0;
            for (const auto& [split, length] : own) {
                shared += first.count(split);
                const double share = shares.at(split);
                if (share > 0.5) majority[split] += length / (share * static_cast<double>(trees.size()));
            }
            EXPECT_EQ(robinson_foulds(tree, trees[0]), own.size() + first.size() - 2 * shared);

            const std::vector<double> expected = values_by_node(tree, shares),
                                      found = split_shares(tree, trees);
            const std::vector<int> matches = matching_nodes(tree, trees[0]);
            const std::vector<Split> splits = node_splits(tree), theirs = node_splits(trees[0]);
            for (int node = 0; node < tree.size(); ++node) {
                EXPECT_TRUE(std::isnan(expected[node]) ? std::isnan(found[node])
                                                       : found[node] == expected[node]);
                EXPECT_EQ(matches[node] != kNone,
                          !std::isnan(expected[node]) && first.contains(splits[node]));
                EXPECT_TRUE(matches[node] == kNone || theirs[matches[node]] == splits[node]);
            }
        }
        const Tree consensus = majority_consensus(trees), expected = tree_of_splits(majority, tips);
        ASSERT_EQ(consensus.parent, expected.parent);
        EXPECT_EQ(consensus.sequence, expected.sequence);
        for (int node = 0; node < consensus.root(); ++node)
            EXPECT_NEAR(consensus.length[node], expected.length[node], 1e-12);
    }
}

}  // namespace
}  // namespace esr
