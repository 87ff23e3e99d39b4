#include <gtest/gtest.h>

#include <algorithm>

#include "engine/studies/long_branch_summary.hpp"
#include "io/formats/tree/newick.hpp"

namespace esr {
namespace {

/// Tips are single letters from A, which give their rows.
Tree lettered(const std::string& newick) {
    Tree tree = parse_newick(newick);
    for (int node = 0; node < tree.size(); ++node) {
        if (tree.is_tip(node)) tree.sequence[node] = tree.label[node][0] - 'A';
    }
    return tree;
}

LongBranchTree with_long_tips(const std::string& newick, const std::string& letters) {
    const Tree tree = lettered(newick);
    return {tree, vector_of(letters, [&](char letter) { return tips_by_sequence(tree)[letter - 'A']; })};
}

TEST(LongBranch, ScoresTellAttractionFromOtherMistakes) {
    const LongBranchTree truth = with_long_tips("(A,B,(C,(D,(E,(F,G)))));", "AG");
    const auto judged = [&](const std::string& newick) {
        const TreeScore score = score_tree(truth, lettered(newick), {});
        return std::tuple(score.robinson_foulds, score.spr.upper, score.in_place, score.attracted);
    };
    EXPECT_EQ(judged("((((B,A),C),D),E,(G,F));"), std::tuple(0, 0, true, false));
    EXPECT_EQ(judged("(A,B,(D,(C,(E,(F,G)))));"), std::tuple(2, 1, true, false));
    EXPECT_EQ(judged("(A,C,(B,(D,(E,(F,G)))));"), std::tuple(2, 1, false, false));
    EXPECT_EQ(judged("((A,G),B,(C,(D,(E,F))));"), std::tuple(8, 1, false, true));
}

TEST(LongBranch, SupportsAreOfTheTrueSplitsAndOfTheBestOther) {
    const LongBranchTree truth = with_long_tips("(A,B,(C,(D,E)));", "A");
    const std::vector trees{truth.tree, truth.tree, truth.tree, lettered("(A,C,(B,(D,E)));")};
    const TreeScore score = score_tree(truth, truth.tree, split_frequencies(trees));
    EXPECT_EQ(score.true_support, (0.75 + 1) / 2);
    EXPECT_EQ(score.false_support, 0.25);
}

TEST(LongBranch, JoinedLongBranchesArePartedBothWays) {
    const std::string newick = "((A:2,B:3):0.5,C:1,(D:1,E:1):1);";
    EXPECT_TRUE(with_long_branches_apart(with_long_tips(newick, "AC")).empty());
    const std::vector<LongBranchTree> parted = with_long_branches_apart(with_long_tips(newick, "AB"));
    ASSERT_EQ(parted.size(), 2);
    for (const char* expected : {"((A:2,C:1):0.5,B:3,(D:1,E:1):1);", "((B:3,C:1):0.5,A:2,(D:1,E:1):1);"}) {
        const auto is_expected = [&](const LongBranchTree& one) {
            return split_lengths(one.tree) == split_lengths(lettered(expected)) &&
                   one.long_splits() == with_long_tips(expected, "AB").long_splits();
        };
        EXPECT_EQ(std::ranges::count_if(parted, is_expected), 1);
    }
}

// From SciPy's binomtest(8, 10).proportion_ci(method="wilson").
TEST(LongBranch, SharesHaveWilsonsInterval) {
    EXPECT_NEAR(estimate_share(8, 10).low, 0.490162, 1e-6);
    EXPECT_NEAR(estimate_share(8, 10).high, 0.943318, 1e-6);
}

}  // namespace
}  // namespace esr
