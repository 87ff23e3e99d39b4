// Parts with scaled or free lengths, and folds that hide a position in two alphabets.

#include "engine/core/parts.hpp"

#include <gtest/gtest.h>

#include "engine/core/alphabets.hpp"
#include "engine/core/rooting.hpp"
#include "engine/fit/space.hpp"
#include "engine/search/support.hpp"
#include "engine/search/unlinked.hpp"
#include "engine/simulate/evolve.hpp"
#include "models/library.hpp"
#include "tests/support/fold_checks.hpp"
#include "tests/support/searches.hpp"

namespace esr::test {
namespace {

/// The first half of the columns, and the second.
Partition halves(int columns, const std::string& first, const std::string& second) {
    Partition partition;
    partition.models = {parse_model(first), parse_model(second)};
    partition.blocks = {{0, 1, false, "aa"}, {1, 0.4, false, "3di"}};
    for (int j = 0; j < columns; ++j) partition.block_by_column.push_back(2 * j / columns);
    return partition;
}

/// Amino acids and then the 3Di states of the same positions.
Problem paired_family(std::uint64_t seed, int tips, int positions, Linkage linkage,
                      const std::string& model) {
    Random random = random_stream(seed);
    Tree tree = to_tree(to_topology(random_tree(random, tips)));
    for (int node = 0; node < tree.root(); ++node) tree.length[node] = 0.02 + 0.3 * draw_uniform(random);
    const History history =
        evolve(tree, halves(2 * positions, "LG+G4{1}", "Q.3Di.AF+G4{1}"), 2 * positions, random);
    Alignment alignment = tip_alignment(tree, history);
    for (int j = 0; j < 2 * positions; ++j) alignment.is_3di.push_back(j < positions ? 0 : 1);
    alignment.mates = find_mates(alignment, {});
    return {alignment, tree, with_linkage(halves(2 * positions, model, "Q.3Di.AF+F+G4"), linkage, alignment)};
}

/// The oracle: a fit that never saw the fold's cells.
Prediction fresh_prediction(Problem problem, Scheme scheme, Cell cell, bool hide_mate = true) {
    const Alignment whole = problem.alignment;
    std::vector<int> columns{cell.column};
    if (hide_mate) columns.push_back(whole.mate(cell.column));
    for (const int column : columns) {
        for (int row = 0; row < whole.sequences(); ++row)
            if (scheme == Scheme::column || row == cell.sequence) problem.alignment.rows[row][column] = '-';
    }
    // A column fold's counted frequencies are those of a file without the column.
    for (int j = whole.columns() - 1; scheme == Scheme::column && j >= 0; --j) {
        if (std::ranges::count(columns, j) == 0) continue;
        for (std::string& row : problem.alignment.rows) row.erase(j, 1);
        problem.partition.block_by_column.erase(problem.partition.block_by_column.begin() + j);
    }
    Fit fresh = fit_model(inline_executor(), problem);
    fresh.partition.block_by_column = halves(whole.columns(), "LG", "LG").block_by_column;
    const int tip = tips_by_sequence(fresh.tree)[cell.sequence];
    return {cell, marginal_reconstructions(inline_executor(), whole, fresh.tree,
                                           fresh.partition)[tip][cell.column]};
}

std::vector<Cell> every(std::size_t step, const Alignment& alignment) {
    const std::vector<Cell> all = residues(alignment);
    std::vector<Cell> cells;
    for (std::size_t k = 0; k < all.size(); k += step) cells.push_back(all[k]);
    return cells;
}

TEST(Parts, SlowAFoldIsAFreshFitWithoutBothCellsOfItsPosition) {
    for (const Linkage linkage : {Linkage::equal, Linkage::scaled, Linkage::free}) {
        const Problem problem = paired_family(3, 12, 60, linkage, "LG+G4");
        const Fit full = fit_model(inline_executor(), problem);
        for (const Scheme scheme : {Scheme::site, Scheme::column}) {
            double effect_of_mate = 0;
            for (const auto& [cell, found] :
                 predict(problem, full, scheme, every(157, problem.alignment), {.quick_size = 0})) {
                EXPECT_LT(largest_difference(found, fresh_prediction(problem, scheme, cell)), 0.002);
                effect_of_mate =
                    std::max(effect_of_mate,
                             largest_difference(found, fresh_prediction(problem, scheme, cell, false)));
            }
            EXPECT_EQ(effect_of_mate > 0.004, linkage != Linkage::free) << effect_of_mate;
        }
    }
}

TEST(Parts, SlowPairedFoldsKeepTheToleranceUnderEveryScheme) {
    for (const char* model : {"WAG+FO+G4", "LG+C20+G2"}) {
        const Problem problem = paired_family(4, 16, 60, Linkage::scaled, model);
        const std::vector<Cell> cells = every(461, problem.alignment);
        const RefitOptions fast{.quick_size = 0};
        for (const Scheme scheme : {Scheme::site, Scheme::column, Scheme::sequence_refit})
            EXPECT_EQ(compare_with_exact(problem, scheme, cells, predict(problem, scheme, cells, fast), fast)
                          .failures,
                      "")
                << model;
    }
}

TEST(Parts, ScaledSpeedsHaveMeanOneWhicheverIsHeld) {
    Problem problem = paired_family(5, 8, 50, Linkage::scaled, "LG+G4");
    const Fit first = fit_model(inline_executor(), problem);
    EXPECT_NEAR(mean_speed(first.partition), 1, 1e-12);
    const ParameterSpace space(problem);
    const Setting setting = space.at(space.read(first.tree.length, first.partition));
    for (int b = 0; b < 2; ++b)
        EXPECT_NEAR(setting.lengths[0] * setting.partition.blocks[b].speed,
                    block_tree(first.tree, first.partition.blocks[b]).length[0], 1e-12);

    for (Block& block : problem.partition.blocks) block.estimate_speed = !block.estimate_speed;
    const Fit second = fit_model(inline_executor(), problem);
    EXPECT_NEAR(second.log_likelihood, first.log_likelihood, 1e-3);
    EXPECT_NEAR(second.partition.blocks[1].speed, first.partition.blocks[1].speed, 1e-3);
    EXPECT_LT(first.partition.blocks[1].speed, 0.8);
}

TEST(Parts, FreeLengthsSurviveANewRoot) {
    const Problem problem = paired_family(6, 9, 40, Linkage::free, "LG+G4");
    const Fit fitted = fit_model(inline_executor(), problem);
    const auto before =
        marginal_reconstructions(inline_executor(), problem.alignment, fitted.tree, fitted.partition);
    for (int node = 0; node < fitted.tree.root(); node += 3) {
        const Tree rooted = root_above(fitted.tree, node, fitted.tree.length[node] / 3);
        const Partition carried = carried_over(fitted.partition, fitted.tree, rooted);
        const auto after = marginal_reconstructions(inline_executor(), problem.alignment, rooted, carried);
        // A tip's distribution depends on every length, and not on the root.
        for (int row = 0; row < problem.alignment.sequences(); ++row) {
            for (int j = 0; j < problem.alignment.columns(); j += 7) {
                EXPECT_LT(largest_difference({{}, before[tips_by_sequence(fitted.tree)[row]][j]},
                                             {{}, after[tips_by_sequence(rooted)[row]][j]}),
                          1e-6);
            }
        }
    }
    Tree other = fitted.tree;
    std::swap(other.sequence[tips_by_sequence(other)[0]], other.sequence[tips_by_sequence(fitted.tree)[8]]);
    EXPECT_EQ(lengths_on(fitted.tree, other).has_value(), robinson_foulds(fitted.tree, other) == 0);
}

TEST(Parts, SlowTheSearchUnderFreeLengthsFindsTheBestOfAllTrees) {
    Random random = random_stream(8);
    int other_than_scaled = 0;
    for (int trial = 0; trial < 12; ++trial) {
        // Each half has a history of its own.
        Alignment alignment = related_sequences(random, 5, 30, 0.5);
        const Alignment more = related_sequences(random, 5, 30, 0.3);
        for (int row = 0; row < 5; ++row) alignment.rows[row] += more.rows[4 - row];
        const Partition free = with_linkage(halves(60, "LG", "WAG"), Linkage::free, alignment);
        const Fit found = searched(alignment, free);
        EXPECT_NEAR(found.log_likelihood, best_of_all(alignment, free).log_likelihood, 0.01) << trial;
        other_than_scaled +=
            robinson_foulds(found.tree, searched(alignment, searchable(free, alignment)).tree) > 0 ? 1 : 0;
    }
    EXPECT_GT(other_than_scaled, 0);
}

TEST(Parts, SupportUnderFreeLengthsIsThatOfWholeFits) {
    Random random = random_stream(9);
    const Alignment alignment = related_sequences(random, 4, 40, 0.6);
    const Partition free = with_linkage(halves(40, "LG", "WAG"), Linkage::free, alignment);
    const Fit best = best_of_all(alignment, free);
    double odds = 0;
    for (const Topology& topology : all_topologies(4))
        odds += std::exp(fit_model(inline_executor(), {alignment, to_tree(topology), free}).log_likelihood -
                         best.log_likelihood);
    EXPECT_GT(odds, 1.02);
    EXPECT_NEAR(test::inner_support(alignment, best), 1 / odds, 0.005);
}

TEST(Parts, OnlyThe3DiMatricesImplyTheirAlphabet) {
    for (const std::string& name : matrix_names())
        EXPECT_EQ(is_3di_model(parse_model(name + "+F+G4")), matrix_alphabet(name) == Alphabet::three_di)
            << name;
    for (const char* name : {"GTR20", "LG4X", "C20"}) EXPECT_FALSE(is_3di_model(parse_model(name))) << name;
}

TEST(Parts, ColumnsPairOnlyWhereTheirGapsAgree) {
    Alignment alignment{{"a", "b", "c"}, {"MKV-ADPV-C", "MK-LADP-VC", "MKVLA?????"}};
    alignment.is_3di = {0, 0, 0, 0, 0, 1, 1, 1, 1, 1};
    EXPECT_EQ(find_mates(alignment, {}), (std::vector{5, 6, 7, 8, 9, 0, 1, 2, 3, 4}));
    alignment.rows[1] = "MK-LA-DPVC";
    EXPECT_TRUE(find_mates(alignment, {}).empty());
    EXPECT_EQ(find_mates(alignment, {{0, 1, 2}, {3, 4}, {5, 6, 7}, {8, 9}}),
              (std::vector{-1, -1, -1, 8, 9, -1, -1, -1, 3, 4}));
}

}  // namespace
}  // namespace esr::test
