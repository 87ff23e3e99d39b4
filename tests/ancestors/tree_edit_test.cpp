#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "engine/core/ancestor_deviation.hpp"
#include "engine/core/error.hpp"
#include "engine/core/node_names.hpp"
#include "engine/core/rooting.hpp"
#include "io/formats/tree/newick.hpp"
#include "tests/support/small_cases.hpp"

namespace esr {
namespace {

std::vector<int> lineage(const Tree& tree, int node) {
    std::vector<int> path;
    for (; node != kNone; node = tree.parent[node]) path.push_back(node);
    return path;
}

double distance(const Tree& tree, int one, int other) {
    std::vector<int> apart;
    std::ranges::set_symmetric_difference(lineage(tree, one), lineage(tree, other),
                                          std::back_inserter(apart));
    double sum = 0;
    for (const int node : apart) sum += tree.length[node];
    return sum;
}

void expect_same_distances(const Tree& edited, const Tree& original) {
    for (const int one : tips_by_sequence(edited)) {
        for (const int other : tips_by_sequence(edited)) {
            EXPECT_NEAR(distance(edited, one, other),
                        distance(original, find_node(original, edited.label[one]),
                                 find_node(original, edited.label[other])),
                        1e-12);
        }
    }
}

std::string rooted(const std::string& newick, const std::vector<std::string>& outgroup) {
    const Tree tree = parse_newick(newick);
    std::vector<int> tips(outgroup.size());
    std::ranges::transform(outgroup, tips.begin(), [&](const auto& name) { return find_node(tree, name); });
    return format_newick(root_by_outgroup(tree, tips));
}

std::string tidy(const std::string& newick) { return format_newick(parse_newick(newick)); }

TEST(TreeEdit, RootingAnywhereKeepsDistancesAndNames) {
    Random random = random_stream(1);
    for (int round = 0; round < 200; ++round) {
        const Tree tree = test::random_tree(random, 3 + round % 8, round % 2 == 0);
        const int node = draw_index(random, tree.root());
        const Tree moved = root_above(tree, node, tree.length[node] / 3);
        ASSERT_EQ(tip_counts(moved).back(), tip_counts(tree).back());
        EXPECT_EQ(children(moved).back().size(), 2U);
        expect_same_distances(moved, tree);

        // A fork is known by its distances from the tips, and keeps its name wherever the root is.
        const Tree before = name_nodes(tree);
        const Tree after = name_nodes(moved);
        const auto below = children(before);
        for (int fork = 0; fork < before.size(); ++fork) {
            if (below[fork].size() < (fork == before.root() ? 3U : 2U)) continue;
            const int same = find_node(after, before.label[fork]);
            ASSERT_NE(same, kNone);
            for (const int tip : tips_by_sequence(before)) {
                EXPECT_NEAR(distance(before, fork, tip),
                            distance(after, same, find_node(after, before.label[tip])), 1e-12);
            }
        }
    }
}

TEST(TreeEdit, MidpointIsHalfTheLongestPathFromItsFurthestTip) {
    Random random = random_stream(2);
    for (int round = 0; round < 200; ++round) {
        const Tree tree = test::random_tree(random, 2 + round % 9, true);
        const Tree moved = root_at_midpoint(tree);
        expect_same_distances(moved, tree);
        double longest = 0;
        double deepest = 0;
        for (const int one : tips_by_sequence(moved)) {
            deepest = std::max(deepest, distance(moved, one, moved.root()));
            for (const int other : tips_by_sequence(moved))
                longest = std::max(longest, distance(moved, one, other));
        }
        EXPECT_NEAR(deepest, longest / 2, 1e-12);
    }
}

TEST(TreeEdit, PruningKeepsDistancesAndCommonAncestorsAreTheLowest) {
    Random random = random_stream(3);
    for (int round = 0; round < 100; ++round) {
        const Tree tree = test::random_tree(random, 9, true);
        const std::vector<int> rows{7, round % 3, 4, 5};
        const Tree kept = keep_sequences(tree, rows);
        expect_same_distances(kept, tree);
        EXPECT_EQ(kept.label[tips_by_sequence(kept)[0]], "t7");
        for (const auto& below : children(kept)) EXPECT_NE(below.size(), 1U);

        const std::vector<int> nodes{draw_index(random, tree.size()), draw_index(random, tree.size())};
        std::vector<int> shared;
        std::ranges::set_intersection(lineage(tree, nodes[0]), lineage(tree, nodes[1]),
                                      std::back_inserter(shared));
        EXPECT_EQ(common_ancestor(tree, nodes), shared.front());
    }
}

TEST(TreeEdit, OutgroupHalvesItsEdge) {
    EXPECT_EQ(rooted("(A:1,B:2,(C:3,D:4)x:6)y;", {"A", "B"}), tidy("((C:3,D:4)x:3,(A:1,B:2)y:3):0;"));
    EXPECT_EQ(rooted("((A:1,B:2):1,(C:3,D:4):5)top;", {"C", "D"}), tidy("((C:3,D:4):3,(A:1,B:2):3)top:0;"));
    EXPECT_EQ(rooted("((A:2,B:2):1,(C:3,D:4):5)top;", {"A"}), tidy("(A:1,(B:2,((C:3,D:4):5)top:1):1):0;"));
    EXPECT_EQ(rooted("(((A:2,B:2,C:1):1):1);", {"A"}), tidy("(A:1,(B:2,C:1):1):0;"));
    EXPECT_THROW(rooted("(A:1,B:2,(C:3,D:4):6);", {"A", "C"}), InputError);
    EXPECT_THROW(rooted("(A:1,B:2,C:3);", {"A", "B", "C"}), InputError);
}

TEST(TreeEdit, SupportsStayWithTheirBranches) {
    EXPECT_EQ(rooted("(A:1,B:1,(C:1,(D:1,E:2)0.7:1)0.9:1);", {"E"}),
              tidy("(E:1,(D:1,(C:1,(A:1,B:1)0.9:1)0.7:1):1):0;"));
}

TEST(TreeEdit, SupportsLeaveTheNamesThatTheyFollow) {
    EXPECT_EQ(rooted("((A:1,B:1)Node2/91:1,C:1,((E:2,F:1)Node5/100:1,G:1)Anc/88:1);", {"E"}),
              tidy("(E:1,(F:1,(G:1,((A:1,B:1)Node2/91:1,C:1)88:1)Anc/100:1)Node5:1):0;"));
    EXPECT_EQ(rooted("((A:2,B:1):1,(C:1,D:1):1)Root;", {"A"}), tidy("(A:1,(B:1,(C:1,D:1):2):1)Root:0;"));
}

TEST(TreeEdit, AnOutgroupThatIsNoGroupNamesTheTipsThatBreakIt) {
    const auto message = [](const std::vector<std::string>& outgroup) -> std::string {
        try {
            return rooted("(((A:1,B:1):1,(C:1,(D:1,E:1):1):1):1,(F:1,G:1):1,((H:1,I:1):1,(J:1,K:1):1):1);",
                          outgroup);
        } catch (const InputError& error) {
            return error.what();
        }
    };
    EXPECT_TRUE(
        message({"A", "B", "C", "D", "E", "J"}).ends_with("sequences. Apart from the rest of it: 'J'."));
    EXPECT_TRUE(message({"A", "B", "C", "E"}).ends_with("sequences. Within it, but not named: 'D'."));
}

TEST(TreeEdit, AFewTipsBracketTheirSmallestGroupWhereverTheTopIs) {
    for (const char* newick :
         {"((A,B),C,(D,(E,(F,G))));", "(A,B,(C,(D,(E,(F,G)))));", "((((A,B),C),D),E,(F,G));"}) {
        const Tree tree = parse_newick(newick);
        const auto tips = [&](const std::string& names) {
            std::vector<int> nodes;
            for (const char name : names) nodes.push_back(find_node(tree, {&name, 1}));
            return nodes;
        };
        EXPECT_EQ(bracketed_tips(tree, tips("AC")), tips("ABC"));
        EXPECT_EQ(bracketed_tips(tree, tips("AD")), tips("AD"));
    }
}

TEST(TreeEdit, ARootOnABranchOfNoLengthMovesHalfway) {
    for (const char* newick :
         {"(A:0,(B:1,C:1):4);", "(A:4,(B:1,C:1):1e-6);", "((A:0.002,(B:1,C:1):3.998):1);"}) {
        Tree tree = parse_newick(newick);
        EXPECT_TRUE(center_root(tree));
        EXPECT_NEAR(tree.length[0], 2, 1e-6);
    }
    for (const char* newick : {"(A:0.1,(B:1,C:1):4);", "(A:0,B:1,C:1);"}) {
        Tree tree = parse_newick(newick);
        EXPECT_FALSE(center_root(tree));
    }
}

/// Equation by equation as Tria et al. give it, for a rooted tree.
double ancestor_deviation(const Tree& tree) {
    double sum = 0, pairs = 0;
    for (const int one : tips_by_sequence(tree)) {
        for (const int other : tips_by_sequence(tree)) {
            const double apart = distance(tree, one, other);
            if (one >= other || apart < 1e-4) continue;
            sum += std::pow(
                2 * distance(tree, one, common_ancestor(tree, std::vector{one, other})) / apart - 1, 2);
            ++pairs;
        }
    }
    return std::sqrt(sum / pairs);
}

TEST(TreeEdit, MinimalAncestorDeviationIsTheLeastOfAllRoots) {
    Random random = random_stream(4);
    for (int round = 0; round < 40; ++round) {
        Tree tree = test::random_tree(random, 3 + round % 7, round % 2 == 0);
        if (round % 5 == 0 && tree.is_tip(1)) tree.length[0] = tree.length[1] = 0;
        const MadRoot found = minimal_ancestor_deviation(tree);
        EXPECT_NEAR(ancestor_deviation(root_above(tree, found.node, found.distance)), found.deviation, 1e-7);
        for (int node = 0; node < tree.root(); ++node) {
            for (int step = 0; step <= 10; ++step)
                EXPECT_GE(ancestor_deviation(root_above(tree, node, tree.length[node] * step / 10)),
                          found.deviation - 1e-7);
        }
        // The two branches of a root are one edge, and so no rivals.
        EXPECT_NEAR(minimal_ancestor_deviation(root_above(tree, found.node, found.distance / 2)).ambiguity,
                    found.ambiguity, 1e-6);
    }
    const MadRoot clock = minimal_ancestor_deviation(parse_newick("(A:1,B:1,(C:2,D:2):5);"));
    EXPECT_TRUE(clock.node == 4 && std::abs(clock.distance - 2) < 1e-9 && clock.deviation < 1e-6);
    EXPECT_THROW(minimal_ancestor_deviation(parse_newick("(A:0,B:0,C:0);")), InputError);
}

/// The names and supports of the internal nodes, in postorder.
std::string labels(const std::string& newick) {
    const Tree tree = name_nodes(parse_newick(newick));
    std::string text;
    for (int node = 0; node < tree.size(); ++node) {
        if (!tree.is_tip(node))
            text.append(tree.label[node]).append("=").append(tree.support[node]).append(" ");
    }
    return text;
}

TEST(NodeNames, HoldNoSupport) {
    EXPECT_EQ(labels("((A,B)91,(C,D)72,E);"), "Node1=91 Node3=72 Node2= ");
    EXPECT_EQ(labels("((A,B)98,(C,D)99,(E,F)100);"), "Node1=98 Node3=99 Node4=100 Node2= ");
    EXPECT_EQ(labels("((A,B)Node2/95.1/96,(C,D)Anc4/6/80/70,E);"), "Node2=95.1/96 Anc4/6=80/70 Node1= ");
    EXPECT_EQ(labels("((A,B)Node1//0.9,(C,D)/0.8,E);"), "Node1=/0.9 Node3=/0.8 Node2= ");
    EXPECT_EQ(labels("((A,B)N1/95,(C,D)N2/80,E);"), "N1=95 N2=80 Node2= ");
    EXPECT_EQ(labels("((A,B)AncCDK4/6,(C,D)80,E);"), "AncCDK4/6= Node3=80 Node2= ");
    // Numbers that count the nodes are names, also in what is left of a larger tree.
    EXPECT_EQ(labels("((A,B)1,(C,D),(E,F));"), "1= Node3= Node4= Node2= ");
    EXPECT_EQ(labels("((A,B)140,(C,D)171,E)125;"), "140= 171= 125= ");
}

TEST(NodeNames, ComeFromComments) {
    EXPECT_EQ(labels(R"(((A[&!name="no"],B)[&!name="Anc, left",label=88]:1,(C,D)[&label="Node9/72"],E);)"),
              "Anc, left=88 Node9=72 Node2= ");
    EXPECT_EQ(labels("((A,B)[&range={1,prob=2},prob=9.5e-01]:1[&x=1],(C,D):[&rate=2]1[&posterior=1.0],E)[&"
                     "posterior=1];"),
              "Node1=0.95 Node3=1 Node2= ");
    EXPECT_EQ(labels("((A,B):1[91],(C,D)mine:1[&&NHX:S=x:B=72],E:1[5]);"), "Node1=91 mine=72 Node2= ");
    EXPECT_EQ(labels("((A,B)[a remark],(C,D),E);"), "Node1= Node3= Node2= ");
}

TEST(NodeNames, MeanOneCladeInAllTreesThatShareThem) {
    Random random = random_stream(5);
    const Tree first = name_nodes(test::random_tree(random, 6));
    std::map<std::string, std::set<std::string>> clade_of;
    std::map<std::set<std::string>, std::string> name_of;
    for (int round = 0; round < 100; ++round) {
        const Tree tree = round == 0 ? first : share_names(name_nodes(test::random_tree(random, 6)), first);
        std::vector<std::set<std::string>> tips(tree.size());
        for (int node = 0; node < tree.size(); ++node) {
            if (tree.is_tip(node)) tips[node] = {tree.label[node]};
            if (node != tree.root()) tips[tree.parent[node]].insert(tips[node].begin(), tips[node].end());
            EXPECT_EQ(clade_of.emplace(tree.label[node], tips[node]).first->second, tips[node]);
            EXPECT_EQ(name_of.emplace(tips[node], tree.label[node]).first->second, tree.label[node]);
        }
    }
}

TEST(NodeNames, AreUniqueAndKeepTheUsersLabels) {
    const auto names = [](const std::string& newick) {
        return format_newick(name_nodes(parse_newick(newick)));
    };
    EXPECT_EQ(names("((A,B),(C,D)mine);"), tidy("((A,B)Node1,(C,D)mine)Root;"));
    EXPECT_EQ(names("((D,C),B,A);"), tidy("((D,C)Node2,B,A)Node1;"));
    EXPECT_EQ(names("((A,B)100,(C,D)100,(E,F)87);"),
              tidy("((A,B)Node1/100,(C,D)Node3/100,(E,F)Node4/87)Node2;"));
    EXPECT_EQ(names("((A,B)6,(C,D)7)5;"), tidy("((A,B)6,(C,D)7)5;"));
    EXPECT_EQ(names("((A,Node1),(C,D)A);"), tidy("((A,Node1)Node3,(C,D)Node2/A)Root;"));
    EXPECT_EQ(find_node(parse_newick("((A,B)Node1/100,C);"), "Node1"), 2);
}

TEST(TreeEdit, HandlesALadder100000Deep) {
    constexpr int kTips = 100'001;
    std::string newick = std::string(kTips - 1, '(') + "t0:1";
    for (int tip = 1; tip < kTips; ++tip) newick.append(",t").append(std::to_string(tip)).append(":1):1");
    Tree tree = parse_newick(newick + ";");
    for (int node = 0, row = 0; node < tree.size(); ++node)
        tree.sequence[node] = tree.is_tip(node) ? row++ : kNone;

    const Tree named = name_nodes(root_by_outgroup(tree, std::vector{0}));
    EXPECT_EQ(std::set(named.label.begin(), named.label.end()).size(), 2U * kTips - 1);
    const Tree middle = root_at_midpoint(tree);
    EXPECT_EQ(distance(middle, find_node(middle, "t0"), middle.root()), kTips / 2.0);
    EXPECT_EQ(keep_sequences(tree, std::vector{0, kTips - 1}).length[0], kTips - 1);
}

}  // namespace
}  // namespace esr
