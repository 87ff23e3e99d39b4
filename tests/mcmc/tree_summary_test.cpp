#include "engine/mcmc/tree_summary.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "io/formats/tree/newick.hpp"

namespace esr {
namespace {

/// Tips are letters from A. Branches without a length get 1.
Tree lettered(const std::string& newick) {
    Tree tree = parse_newick(newick);
    for (int node = 0; node < tree.root(); ++node) {
        if (tree.is_tip(node)) tree.sequence[node] = tree.label[node].front() - 'A';
        if (std::isnan(tree.length[node])) tree.length[node] = 1;
    }
    return tree;
}

/// After a first tree each, BC is in 3 and 2 of the runs' 4 trees, DE in 2 and 1, AD in 1 and 1, AE in 0 and
/// 1, AB in 1 and 0, and CD, BE, AC and BD in the rest.
SampledTrees two_runs() {
    SampledTrees trees(2);
    for (const char* newick : {"(A,D,(B,(C,E)));", "(A,(B,C):1,(D,E));", "((E,D),A,(C,B):2);",
                               "(A,D,(E,(B,C):9));", "(A,B,(E,(C,D)));"})
        trees.add(0, lettered(newick));
    for (const char* newick : {"(A,D,(B,(C,E)));", "(A,(B,C):3,(D,E));", "(A,E,(D,(B,C):4));",
                               "(A,D,(C,(B,E)));", "(A,C,(E,(B,D)));"})
        trees.add(1, lettered(newick));
    return trees;
}

TEST(TreeSummary, CountsSplitsByRunAfterTheBurnIn) {
    const std::vector<SplitSummary> splits = two_runs().splits(1);
    ASSERT_EQ(splits.size(), 5 + 9);
    for (const SplitSummary& tip : std::span(splits).first(5))
        EXPECT_TRUE(!tip.is_inner && tip.probability == 1);
    EXPECT_EQ(splits[5].split, Split{0b00110});
    EXPECT_EQ(splits[5].by_run, std::vector({0.75, 0.5}));
    EXPECT_EQ(splits[5].probability, 0.625);
    EXPECT_EQ(splits[5].length.median, 3);
    EXPECT_DOUBLE_EQ(splits[5].length.mean, 3.8);
}

TEST(TreeSummary, AveragesTheDeviationsOfInnerSplits) {
    const SplitAgreement agreement = two_runs().agreement(1);
    EXPECT_DOUBLE_EQ(agreement.largest_sd, 0.25 / std::sqrt(2));
    EXPECT_DOUBLE_EQ(agreement.asdsf, 8 * agreement.largest_sd / 9);
}

TEST(TreeSummary, LeavesRareSplitsOutOfTheAgreement) {
    SampledTrees trees(2), alone(1);
    for (int sample = 0; sample < 20; ++sample) {
        trees.add(0, lettered("(A,B,(C,D));"));
        trees.add(1, lettered(sample == 0 ? "(A,C,(B,D));" : "(A,B,(C,D));"));
        alone.add(0, lettered("(A,B,(C,D));"));
    }
    EXPECT_NEAR(trees.agreement().asdsf, 0.05 / std::sqrt(2), 1e-15);
    EXPECT_EQ(std::ranges::count_if(trees.splits(), &SplitSummary::is_compared), 1);
    EXPECT_TRUE(std::isnan(alone.agreement().asdsf));
}

TEST(TreeSummary, BuildsBothConsensusTreesAtMedianLengths) {
    const std::vector<SplitSummary> splits = two_runs().splits(1);
    EXPECT_EQ(split_lengths(consensus_tree(splits)), split_lengths(lettered("(A,(B,C):3,D,E);")));
    EXPECT_EQ(split_lengths(consensus_tree(splits, ConsensusRule::greedy)),
              split_lengths(lettered("(A,(B,C):3,(D,E));")));
}

TEST(TreeSummary, KnowsATopologyInAnyOrderOfItsNodes) {
    const std::vector<TopologySummary> topologies = two_runs().topologies(1);
    ASSERT_EQ(topologies.size(), 6);
    EXPECT_EQ(topologies[0].probability, 0.375);
    EXPECT_EQ(std::pair(topologies[0].run, topologies[0].sample), std::pair(0, 1));
    EXPECT_EQ(topologies[5].probability, 0.125);
}

}  // namespace
}  // namespace esr
