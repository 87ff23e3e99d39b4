#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "engine/core/node_names.hpp"
#include "engine/core/rooting.hpp"
#include "engine/core/tree_edit.hpp"
#include "engine/reconstruct/changes.hpp"
#include "io/formats/model/model_string.hpp"
#include "io/formats/tree/newick.hpp"
#include "models/vectors.hpp"
#include "tests/support/small_cases.hpp"

namespace esr {
namespace {

constexpr int kTips = 32;
constexpr int kColumns = 200;

/// Identical proteins t0 to t31 on a balanced tree. The ancestor of t8 to t11 is `n8-11`.
class Family {
public:
    explicit Family(char first = 'G') {
        std::vector<std::string> clades;
        Random random = random_stream(1);
        const std::string protein =
            first + test::random_alignment(random, 1, kColumns - 1, "ADEFGHIKLNPQRSTVWY").rows[0];
        for (int row = 0; row < kTips; ++row) {
            alignment.names.push_back(clades.emplace_back('t' + std::to_string(row)));
            alignment.rows.push_back(protein);
        }
        for (int size = 2; size <= kTips; size *= 2) {
            for (int at = 0; at < kTips; at += size)
                clades[at] = fmt::format("({}:0.1,{}:0.1)n{}-{}", clades[at], clades[at + size / 2], at,
                                         at + size - 1);
        }
        tree = parse_newick(clades[0] + ';');
        for (int node = 0, row = 0; node < tree.size(); ++node)
            tree.sequence[node] = tree.is_tip(node) ? row++ : kNone;
    }

    /// In the rows and the columns from first to last.
    Family& put(std::pair<int, int> rows, std::pair<int, int> columns, char letter = '-') {
        for (int row = rows.first; row <= rows.second; ++row)
            std::ranges::fill_n(&alignment.rows[row][columns.first], columns.second - columns.first + 1,
                                letter);
        return *this;
    }

    void run(const FragmentChoice& choice = {}) {
        ancestors = reconstruct_ancestors(inline_executor(), alignment, tree, model, choice);
    }
    [[nodiscard]] NodeView view(const char* name) const { return ancestors.view(find_node(tree, name)); }
    [[nodiscard]] int length(const char* name) const { return most_probable(view(name)).length; }
    [[nodiscard]] std::vector<int> fragments() const {
        return vector_of(ancestors.fragments, &Fragment::row);
    }
    [[nodiscard]] std::vector<Change> changes(const char* from, const char* to) const {
        return find_changes(inline_executor(), alignment, ancestors, model,
                            std::vector<NodePair>{{find_node(tree, from), find_node(tree, to)}});
    }

    Alignment alignment;
    Tree tree;
    Model model = parse_model("LG");
    Ancestors ancestors;
};

TEST(Fragments, ShortenNoAncestorAndLeaveTheirOwnInDoubt) {
    for (const std::pair<int, int>& columns : {std::pair{0, 59}, {140, 199}}) {
        Family family;
        family.put({0, 1}, columns).run();
        EXPECT_EQ(family.fragments(), (std::vector{0, 1}));
        EXPECT_EQ(family.ancestors.fragments[0].missing, 60);
        EXPECT_EQ(family.length("n0-1"), kColumns);
        EXPECT_EQ(family.length("t0"), kColumns - 60);
        ASSERT_EQ(doubtful_indels(family.view("n0-1")).size(), 1U);
        EXPECT_EQ(alt_all(family.view("n0-1")).length, kColumns - 60);
        EXPECT_TRUE(family.length("n0-3") == kColumns && doubtful_indels(family.view("n0-3")).empty());
        EXPECT_TRUE(family.changes("n0-1", "t0").empty());

        family.run({.fragments = {0, 1}});
        EXPECT_TRUE(family.length("n0-1") == kColumns && doubtful_indels(family.view("n0-1")).empty());
        family.run({.complete = {0, 1}});
        EXPECT_TRUE(family.fragments().empty() && family.length("n0-1") == kColumns - 60);
    }
}

TEST(Fragments, AreFoundPastStrayResiduesAndUnderAnyRoot) {
    Family family;
    family.put({4, 4}, {2, 49}).put({5, 5}, {0, 19}).put({9, 9}, {195, 199}).put({20, 20}, {80, 130}).run();
    EXPECT_EQ(family.fragments(), (std::vector{4, 5}));
    EXPECT_EQ(family.length("n4-5"), kColumns);
    for (int node = 0; node < family.tree.root(); ++node) {
        const auto found = find_fragments(family.alignment, occupancies(family.alignment),
                                          root_above(family.tree, node, 0.05));
        EXPECT_EQ(vector_of(found, &Fragment::missing), (std::vector{48, 20}));
    }
}

TEST(Fragments, ACladesOwnEndSurvivesOrIsInDoubt) {
    for (const auto& [name, last] : {std::pair{"n0-1", 1}, {"n0-3", 3}, {"n0-7", 7}, {"n0-15", 15}}) {
        for (const int missing : {5, 12, 25, 70}) {
            Family family;
            family.put({0, last}, {kColumns - missing, kColumns - 1}).run();
            const NodeView view = family.view(name);
            EXPECT_TRUE(view.presence[kColumns - 1] < 0.8) << name << " " << missing;
            EXPECT_TRUE((last < 3 && missing > 12) || !view.has_residue(kColumns - 1))
                << name << " " << missing;
            EXPECT_EQ(family.fragments().empty(), last > 3 || missing < kLeastMissing);
        }
    }
    // Nor do a few long sequences make fragments of the rest.
    Family family;
    family.put({2, kTips - 1}, {0, 39}).run();
    EXPECT_TRUE(family.fragments().empty() && family.length("n0-3") == kColumns - 40 &&
                family.length("n0-1") == kColumns);
}

TEST(Fragments, MayBeHalfOfASmallFamily) {
    const auto eight = [](Family family) {
        family.tree = keep_sequences(family.tree, counting(8));
        family.alignment.names.resize(8);
        family.alignment.rows.resize(8);
        family.run();
        return family;
    };
    const Family ragged = eight(Family()
                                    .put({0, 0}, {150, 199})
                                    .put({1, 1}, {160, 199})
                                    .put({2, 2}, {170, 199})
                                    .put({3, 3}, {180, 199}));
    EXPECT_EQ(vector_of(ragged.ancestors.fragments, &Fragment::missing), (std::vector{50, 40, 30, 20}));
    EXPECT_EQ(ragged.length("n0-1"), kColumns);
    EXPECT_EQ(doubtful_indels(eight(Family().put({0, 3}, {170, 199})).view("n0-3")).size(), 1U);
    EXPECT_EQ(eight(Family('M').put({0, 3}, {0, 29})).length("n0-3"), kColumns);
}

TEST(Fragments, ScatteredTailsMakeNoFragmentsOfTheSequencesBetween) {
    Family family;
    for (int row = 0; row < kTips; row += 4) family.put({row + 1, row + 3}, {180, 199});
    family.run();
    EXPECT_TRUE(family.fragments().empty());
    EXPECT_EQ(family.length("n2-3"), 180);

    Family mostly_whole;
    for (int row = 0; row < kTips; row += 8) mostly_whole.put({row, row + 1}, {180, 199});
    mostly_whole.run();
    EXPECT_EQ(mostly_whole.fragments().size(), 8U);
}

TEST(Indels, OverlappingDeletionsLeaveTheParentWhole) {
    Family family;
    // Other tips have residues of their own, as in any family with insertions and deletions.
    for (int row = 2; row < kTips; ++row)
        family.put({0, kTips - 1}, {100 + 2 * row, 100 + 2 * row})
            .put({row, row}, {100 + 2 * row, 100 + 2 * row}, 'A');
    family.put({0, 0}, {50, 59}).put({1, 1}, {55, 64}).run();
    EXPECT_EQ(family.length("n0-1"), family.length("n0-3"));
    EXPECT_EQ(family.length("n0-1"), kColumns - 30);
    const std::vector<Change> changes = family.changes("n0-1", "t1");
    ASSERT_EQ(changes.size(), 1U);
    EXPECT_EQ(change_name(changes[0], reference_numbering(family.alignment.rows[2])),
              "56_65del" + family.alignment.rows[2].substr(55, 10));
}

TEST(Indels, ColumnsThatComeAndGoTogetherAreOneEvent) {
    Family family;
    // Within the stretch that half of the tree lacks, one tip has lost some residues and another has its own.
    family.put({0, 15}, {50, 69})
        .put({20, 20}, {52, 55})
        .put({16, 30}, {60, 62})
        .put({16, 31}, {70, 74})
        .run();
    const std::vector<IndelEvent> events = doubtful_indels(family.view("n0-31"));
    ASSERT_EQ(events.size(), 2U);
    EXPECT_EQ(events[0].columns,
              (std::vector{50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 63, 64, 65, 66, 67, 68, 69}));
    EXPECT_EQ(events[1].columns, (std::vector{70, 71, 72, 73, 74}));
    for (const int column : events[0].columns)
        EXPECT_EQ(family.view("n0-31").presence[column], events[0].probability);
}

TEST(Indels, TiesAtAHalfwayRootGiveTheExpectedLength) {
    const Tree tree = parse_newick("(A:1,B:1);");
    std::vector<std::vector<float>> presence{
        {1, 1, 0, 1, 1, 1, 0}, {0, 1, 1, 1, 0, 1, 1}, {0.49F, 1, 0.48F, 1, 0.49F, 1, 0.48F}};
    EXPECT_EQ(group_indels(tree, presence).back().size(), 4U);
    EXPECT_EQ(presence.back(), (std::vector{0.5F, 1.0F, 0.48F, 1.0F, 0.5F, 1.0F, 0.48F}));
}

TEST(OtherLetters, AreNeverWrittenAsOneOfTheTwenty) {
    Family family;
    family.put({0, 31}, {10, 10}, 'U').put({0, 31}, {20, 20}, 'X').put({0, 31}, {199, 199}, '*');
    family.put({0, 31}, {30, 30}, 'C').put({0, 7}, {30, 30}, 'U').put({0, 7}, {40, 40}, 'X').run();
    const ScoredSequence root = most_probable(family.view("n0-31"));
    EXPECT_EQ(root.length, 199);
    EXPECT_EQ((std::string{root.aligned[10], root.aligned[20], root.aligned[30]}), "UXC");
    EXPECT_GT(root.expected_mistakes, 1);
    EXPECT_TRUE(residue_in_doubt(family.view("n0-31"), 20) && !residue_in_doubt(family.view("n0-31"), 10));
    const std::string clade = most_probable(family.view("n0-7")).aligned;
    EXPECT_EQ((std::string{clade[30], clade[40]}), (std::string{'U', family.alignment.rows[8][40]}));
    const std::vector<Change> changes = family.changes("n0-31", "n0-3");
    ASSERT_EQ(changes.size(), 1U);
    EXPECT_TRUE(changes[0].before == "C" && changes[0].after == "U" && changes[0].probability > 0.9);

    family.put({0, 31}, {150, 150}, '*').run();
    EXPECT_TRUE(family.length("n0-31") == 150 && family.ancestors.stops == std::vector{150});
    // One sequence that has a residue there changes that for no other, and nor does one that has a stop.
    family.put({31, 31}, {150, 150}, 'W').put({0, 0}, {100, 100}, '*').run();
    EXPECT_TRUE(family.length("n0-1") == 150 && family.ancestors.stops == std::vector{150});
}

TEST(Start, IsOneMethionineHoweverTheAlignerScattersIt) {
    Random random = random_stream(2);
    int added = 0;
    for (int round = 0; round < 10; ++round) {
        Family family('M');
        for (int row = 0; row < kTips; ++row) {
            const int column = draw_index(random, 2 + round % 3);
            family.put({row, row}, {0, 3}).put({row, row}, {column, column}, 'M');
        }
        family.run();
        const std::string protein = without_gaps(family.alignment.rows[0]);
        for (const int node : internal_nodes(family.tree)) {
            const NodeView view = family.ancestors.view(node);
            added += most_probable(view).added_methionine ? 1 : 0;
            EXPECT_EQ(most_probable(view).protein(), protein);
            EXPECT_EQ(alt_all(view).protein(), protein);
            EXPECT_TRUE(sample_sequences(view, {}, 1, random)[0].protein().starts_with('M'));
            EXPECT_TRUE(doubtful_indels(view).empty());
            EXPECT_EQ(std::ranges::count_if(view.presence, [](float p) { return p >= 0.5F; }),
                      protein.size());
        }
        EXPECT_TRUE(family.changes("n0-31", "n4-5").empty());
    }
    EXPECT_GT(added, 0);

    Family family('M');
    family.put({0, 7}, {1, 1}, 'M').run();
    EXPECT_TRUE(most_probable(family.view("n0-3")).protein().starts_with("MM"));
}

}  // namespace
}  // namespace esr
