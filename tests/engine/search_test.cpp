#include "engine/search/search.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "engine/search/climb.hpp"
#include "engine/search/starts.hpp"
#include "engine/search/topology_folds.hpp"
#include "io/formats/model_string.hpp"
#include "tests/support/small_cases.hpp"

namespace esr {
namespace {

std::vector<Topology> all_topologies(int tips) {
    std::vector<Topology> all{Topology(tips)};
    all[0].join(0, 1, 0.1);
    for (int tip = 2, node = tips; tip < tips; ++tip, node += 3) {
        std::vector<Topology> larger;
        for (const Topology& smaller : all) {
            for (const int end : branches_in_order(smaller)) {
                Topology& grown = larger.emplace_back(smaller);
                grown.join(node + 1, smaller.across[end], 0.1);
                grown.join(node + 2, end, 0.1);
                grown.join(node, tip, 0.1);
            }
        }
        all = std::move(larger);
    }
    return all;
}

/// Each sequence is a changed copy of an earlier one. Few letters make the columns disagree.
Alignment related_sequences(Random& random, int sequences, int columns, double change) {
    Alignment alignment = test::random_alignment(random, sequences, columns, "ASTGDEKV");
    for (int row = 1; row < sequences; ++row) {
        const std::string& source = alignment.rows[draw_index(random, row)];
        for (int j = 0; j < columns; ++j)
            if (draw_uniform(random) > change) alignment.rows[row][j] = source[j];
    }
    return alignment;
}

Fit best_of_all(const Alignment& alignment, const Model& model) {
    Fit best{.log_likelihood = -INFINITY};
    for (const Topology& topology : all_topologies(alignment.sequences())) {
        const Fit fitted = fit(inline_executor(), {alignment, to_tree(topology), model});
        if (fitted.log_likelihood > best.log_likelihood) best = fitted;
    }
    return best;
}

Fit searched(const Alignment& alignment, const Model& model) {
    TaskRecord record{std::vector<Numbers>(search_rows({}))};
    return fit(inline_executor(),
               {alignment, search_tree(inline_executor(), alignment, model, {}, record), model});
}

/// The sequences away from sequence 0 at each branch, by walking up from every tip.
std::set<std::set<int>> naive_splits(const Tree& tree) {
    const std::vector<int> tips = tips_by_sequence(tree);
    const auto under = [&](int node, int top) {
        while (node != kNone && node != top) node = tree.parent[node];
        return node == top;
    };
    std::set<std::set<int>> splits;
    for (int top = 0; top < tree.size(); ++top) {
        std::set<int> side;
        for (int row = 0; row < tips.size(); ++row)
            if (under(tips[row], top) != under(tips[0], top)) side.insert(row);
        if (!side.empty()) splits.insert(side);
    }
    return splits;
}

void random_move(Random& random, IncrementalLikelihood& likelihood) {
    const Topology& tree = likelihood.topology();
    const int end = tree.tips + draw_index(random, tree.ends() - tree.tips);
    if (const int kind = draw_index(random, 4); kind == 0) {
        likelihood.join(end, tree.across[end], draw_index(random, 2) * draw_uniform(random));
    } else if (kind == 1 && tree.is_inner_branch(end)) {
        likelihood.interchange(end, draw_index(random, 2) == 0);
    } else {
        int target = likelihood.prune(end);
        for (int step = draw_index(random, 6); step > 0 && !tree.is_tip(target); --step) {
            target = tree.across[draw_index(random, 2) == 0 ? tree.next(target) : tree.previous(target)];
            likelihood.rough_graft(end, target);
        }
        likelihood.graft(end, target);
    }
}

TEST(Search, IncrementalLikelihoodsEqualFreshOnesAfterRandomMoves) {
    Random random = random_stream(1);
    for (const auto& [name, tips] :
         {std::pair{"Poisson", 4}, {"LG+I{0.2}+G4{0.3}", 300}, {"LG4X", 12}, {"WAG+C10+R2", 9}}) {
        Alignment alignment = test::random_alignment(random, tips, 7, "ARNDCQWYBZ--");
        for (std::string& row : alignment.rows) row += row.substr(0, 1) + "A-";
        const SearchData data = exact_data(alignment, parse_model(name));
        const Topology start = to_topology(test::random_tree(random, tips, true));
        IncrementalLikelihood likelihood(data, start);
        for (int move = 0; move < 60; ++move) {
            for (int k = draw_index(random, 3); k >= 0; --k) random_move(random, likelihood);
            if (move % 20 == 19) likelihood.assign(start);
            const int end = draw_index(random, start.ends());
            const double value = move % 2 == 0 ? likelihood.log_likelihood(end) : likelihood.optimise(end);
            ASSERT_NEAR(value, exact_log_likelihood(data, to_tree(likelihood.topology())), 1e-6) << name;
        }
    }
}

TEST(Search, OneBranchReachesItsBestLengthFromAnywhere) {
    Random random = random_stream(2);
    const Alignment alignment = related_sequences(random, 6, 50, 0.3);
    const SearchData data = exact_data(alignment, parse_model("LG+G4{0.7}"));
    const Topology start = distance_start(alignment);
    IncrementalLikelihood likelihood(data, start);
    for (const int end : branches_in_order(start)) {
        double best = -INFINITY;
        for (int step = 0; step < 330; ++step) {
            likelihood.join(end, start.across[end], 1e-6 * std::pow(1.05, step));
            best = std::max(best, likelihood.log_likelihood(end));
        }
        for (const double length : {10.0, 0.0, 0.2}) {
            likelihood.join(end, start.across[end], length);
            EXPECT_GT(likelihood.optimise(end), best - 1e-3);
        }
    }
}

TEST(Search, LeavingOutUnlikelyComponentsCostsNoMoreThanItsBound) {
    Random random = random_stream(3);
    const Alignment alignment = related_sequences(random, 20, 30, 0.3);
    const Topology start = distance_start(alignment);
    const SearchData data = likely_data(alignment, parse_model("LG+C10+G4"), to_tree(start), 0.01);
    const double loss =
        exact_log_likelihood(data, to_tree(start)) - IncrementalLikelihood(data, start).log_likelihood(0);
    EXPECT_GT(loss, 0.01);
    EXPECT_LT(loss, -30 * std::log(0.99));
}

TEST(Search, SplitsDistancesAndConsensusMatchTheirDefinitions) {
    Random random = random_stream(4);
    for (const int tips : {4, 5, 6, 6, 6, 64, 70}) {
        std::vector<Tree> trees(6);
        for (Tree& tree : trees) tree = test::random_tree(random, tips, true);
        trees[5] = trees[4] = trees[3];
        std::map<std::set<int>, int> counts;
        for (const Tree& tree : trees) {
            const auto own = naive_splits(tree), first = naive_splits(trees[0]);
            std::vector<std::set<int>> apart;
            std::ranges::set_symmetric_difference(own, first, std::back_inserter(apart));
            EXPECT_EQ(robinson_foulds(tree, trees[0]), apart.size());
            EXPECT_EQ(split_lengths(tree_of_splits(split_lengths(tree), tips)), split_lengths(tree));
            EXPECT_TRUE(std::ranges::includes(naive_splits(to_tree(to_topology(tree))), own));
            for (const std::set<int>& split : own) ++counts[split];
        }
        std::set<std::set<int>> majority;
        for (const auto& [split, count] : counts)
            if (count > 3) majority.insert(split);
        EXPECT_EQ(naive_splits(majority_consensus(trees)), majority);
    }
}

TEST(Search, StartsRecoverATreeFromDataThatFitItPerfectly) {
    Random random = random_stream(5);
    for (const int tips : {3, 4, 9, 30}) {
        const Tree tree = to_tree(parsimony_start(test::random_alignment(random, tips, 5, "AC"), random));
        std::vector distances(tips, std::vector<double>(tips));
        Alignment alignment = test::random_alignment(random, tips, 0, "");
        for (const std::set<int>& side : naive_splits(tree)) {
            const double length = 0.01 + draw_uniform(random);
            for (int a = 0; a < tips; ++a) {
                alignment.rows[a] += side.contains(a) ? 'A' : 'C';
                for (int b = 0; b < tips; ++b)
                    distances[a][b] += side.contains(a) != side.contains(b) ? length : 0;
            }
        }
        EXPECT_EQ(robinson_foulds(to_tree(neighbour_joining(distances)), tree), 0);
        EXPECT_EQ(robinson_foulds(to_tree(parsimony_start(alignment, random)), tree), 0);
    }
}

TEST(Search, FindsTheBestOfAllTopologies) {
    Random random = random_stream(6);
    EXPECT_EQ(all_topologies(7).size(), 945);
    for (const auto& [name, tips] : {std::pair{"LG+FO+G12", 4},
                                     {"LG+C10", 4},
                                     {"LG4X", 5},
                                     {"WAG+F+I+G4", 5},
                                     {"JTT+R2", 6},
                                     {"LG+G4", 6},
                                     {"LG", 7},
                                     {"Poisson", 7},
                                     {"WAG+G4", 7}}) {
        const Alignment alignment = related_sequences(random, tips, 30, 0.6);
        const Model model = parse_model(name);
        EXPECT_NEAR(searched(alignment, model).log_likelihood, best_of_all(alignment, model).log_likelihood,
                    0.005)
            << name;
    }
}

TEST(Search, GoesOnFromAnyRecordToTheSameBits) {
    Random random = random_stream(7);
    const Alignment alignment = related_sequences(random, 14, 30, 0.5);
    const Model model = parse_model("LG+G4");
    TaskRecord whole{std::vector<Numbers>(search_rows({}))};
    const Tree tree = search_tree(inline_executor(), alignment, model, {}, whole);
    TaskRecord part = whole;
    std::set<std::size_t> lost, redone;
    for (std::size_t task = 0; task < part.rows.size(); ++task) {
        if (part.rows[task].empty() || (task % 2 == 0 && task + 1 < part.rows.size())) continue;
        part.rows[task].clear();
        lost.insert(task);
    }
    part.save = [&](std::size_t task, const Numbers&) { redone.insert(task); };
    EXPECT_EQ(split_lengths(search_tree(inline_executor(), alignment, model, {}, part)), split_lengths(tree));
    EXPECT_EQ(redone, lost);
}

TEST(Search, ABayesIsTheShareOfThreeFullFits) {
    Random random = random_stream(8);
    const Model model = parse_model("LG+G4{0.8}");
    for (int trial = 0; trial < 5; ++trial) {
        const Alignment alignment = related_sequences(random, 4, 40, 0.6);
        const Fit best = best_of_all(alignment, model);
        double sum = 0;
        for (const Topology& topology : all_topologies(4))
            sum += std::exp(fit(inline_executor(), {alignment, to_tree(topology), model}).log_likelihood -
                            best.log_likelihood);
        EXPECT_NEAR(abayes_support(alignment, best).begin()->second, 1 / sum, 0.005);
    }
}

TEST(Search, TopologyFoldsAgreeWithFitsOfEveryTopology) {
    Random random = random_stream(9);
    int moved = 0, kept = 0;
    for (const char* name : {"LG", "WAG+F", "LG+G2", "JTT"}) {
        const Model model = parse_model(name);
        const Alignment alignment = related_sequences(random, 5, 24, 0.5);
        const Fit full = searched(alignment, model);
        const Contests contests = find_contests(inline_executor(), alignment, full);
        TaskRecord record{std::vector<Numbers>(contests.folds.size())};
        settle_contests(inline_executor(), alignment, full, contests, task_range(0, record.rows.size()),
                        record);
        std::vector<TopologyFold> folds(5 * std::size_t{24});
        for (const Numbers& row : record.rows) {
            const TopologyFold fold = row_fold(row);
            folds[fold.cell.sequence * 24 + fold.cell.column] = fold;
        }
        for (int index = 0; index < folds.size(); ++index) {
            const int row = index / 24, column = index % 24;
            SCOPED_TRACE(testing::Message() << name << ", cell " << index);
            Alignment training = alignment;
            training.rows[row][column] = '-';
            const Fit best = best_of_all(training, model);
            const double gain =
                best.log_likelihood - fit(inline_executor(), {training, full.tree, model}).log_likelihood;
            EXPECT_NEAR(folds[index].gain, gain, 2 * kLeastTopologyGain);
            ++(folds[index].distance > 0 ? moved : kept);
            if (folds[index].distance == 0) continue;
            const Distribution expected = marginal_reconstructions(
                inline_executor(), training, best.tree, best.model)[tips_by_sequence(best.tree)[row]][column];
            for (int a = 0; a < kStates; ++a) EXPECT_NEAR(folds[index].probabilities[a], expected[a], 0.002);
        }
    }
    EXPECT_GT(moved, 10);
    EXPECT_GT(kept, 100);
}

}  // namespace
}  // namespace esr
