// The few components that stand for a profile mixture, against all of them.

#include <gtest/gtest.h>

#include "engine/cv/refit/site_column.hpp"
#include "engine/cv/refit/surrogate.hpp"
#include "engine/fit/peaks.hpp"
#include "engine/fit/representatives.hpp"
#include "engine/fit/tuning.hpp"
#include "engine/fit/turns.hpp"
#include "engine/numeric/quadrature.hpp"
#include "engine/numeric/variates.hpp"
#include "engine/reconstruct/rough_residues.hpp"
#include "engine/simulate/evolve.hpp"
#include "models/vectors.hpp"
#include "tests/support/fold_checks.hpp"
#include "tests/support/small_cases.hpp"

namespace esr::test {
namespace {

/// Evolved under the mixture, with some gaps and one closed branch.
Problem mixture_family(int sequences, int columns, const std::string& model, double scale = 1.0 / 3) {
    Random random = random_stream(16, sequences);
    Tree tree = random_tree(random, sequences);
    for (double& length : tree.length) length *= scale;
    tree.length.front() = 0;
    Alignment alignment =
        tip_alignment(tree, evolve(tree, expand(parse_model("LG+C20+G4{0.7}")), columns, random));
    for (std::string& row : alignment.rows)
        for (char& letter : row) letter = draw_index(random, 12) == 0 ? '-' : letter;
    return {alignment, tree, parse_model(model)};
}

Point evaluated(const Problem& problem, const Vector& x, const ComponentLists& lists = {}) {
    Point point{x};
    evaluate_tiles(ParameterSpace(problem), make_tiles(problem, Tiling::wide, lists), point);
    return point;
}

TEST(Lists, EachColumnGetsItsOwnComponentsAndFactors) {
    Random random = random_stream(3);
    // Enough columns for the commonest components' parts to build transition matrices.
    const Problem problem{random_alignment(random, 5, 120, "ACDEKL-B"), random_tree(random, 5, true),
                          parse_model("LG+C10+FO+G2+I")};
    const ParameterSpace space(problem);
    const Setting setting = space.at(space.start());
    ComponentLists lists(problem.alignment.columns());
    for (ColumnComponents& list : lists) {
        for (const Component& component : setting.mixture.components)
            if (component.index < 2 || draw_index(random, 9) == 0)
                list.terms.push_back({component.index, 0.5 + draw_uniform(random)});
    }
    const std::vector<Column> columns = columns_of(problem.alignment, problem.partition, lists);
    const Schedule schedule = shared_schedule(problem.tree, columns);
    ASSERT_GT(schedule.parts.size(), 20);
    Point together{{}, 0, Vector(space.size())}, apart = together;
    add_columns(space, setting, schedule, together);
    for (const Column& column : columns)
        add_columns(space, setting, separate_schedule(problem.tree, std::array{column}), apart);
    EXPECT_NEAR(together.value, apart.value, 1e-9);
    for (int i = 0; i < space.size(); ++i)
        EXPECT_NEAR(together.gradient[i], apart.gradient[i], 1e-8 * (1 + std::abs(apart.gradient[i])));

    double by_definition = 0;
    for (Column column : columns) {
        double sum = 0;
        for (const auto [index, factor] : std::exchange(column.components.terms, {})) {
            const Mixture alone{setting.mixture.systems, {setting.mixture.components[index]}};
            sum += factor * std::exp(Likelihood().evaluate(
                                separate_schedule(problem.tree, std::array{column}), alone, setting.lengths));
        }
        by_definition += std::log(sum);
    }
    EXPECT_NEAR(together.value, by_definition, 1e-9);
}

TEST(Lists, SparseWeightsKeepASumWithinTheTolerance) {
    Random random = random_stream(4);
    // Bumps of many widths and places, on a grid.
    const std::vector<Vector> functions = vector_of(counting(60), [&](int) {
        const double centre = draw_uniform(random), width = 0.2 + draw_uniform(random),
                     height = draw_exponential(random) / 200;
        return vector_of(counting(30),
                         [&](int x) { return height * std::exp(-std::pow((x / 29.0 - centre) / width, 2)); });
    });
    const std::vector<Vector> products = vector_of(functions, [&](const Vector& f) {
        return vector_of(functions, [&](const Vector& g) { return dot(f, g); });
    });
    for (const double tolerance : {0.1, 1e-3}) {
        const Vector weights = sparse_weights(products, tolerance);
        Vector residual(30);
        for (std::size_t c = 0; c < functions.size(); ++c) add_scaled(residual, weights[c] - 1, functions[c]);
        EXPECT_LE(std::sqrt(dot(residual, residual)), tolerance);
        EXPECT_GE(std::ranges::min(weights), 0);
        EXPECT_GE(std::ranges::count(weights, 0), 45);
    }
}

TEST(Lists, AFewRepresentativesFollowTheWholeMixture) {
    const Problem problem = mixture_family(14, 60, "LG+C20+G4");
    const ParameterSpace space(problem);
    const Vector& x = space.start();
    const ComponentLists lists = representative_components(inline_executor(), problem, x, kForFolds);
    double terms = 0;
    for (const ColumnComponents& list : lists) terms += static_cast<double>(list.terms.size());
    EXPECT_LT(terms / 60, 15);
    const double offset = evaluated(problem, x).value - evaluated(problem, x, lists).value;
    EXPECT_NEAR(offset, 0, 0.05);
    Random random = random_stream(5);
    for (int trial = 0; trial < 5; ++trial) {
        Vector moved = x;
        for (int i = 0; i < space.size(); ++i)
            moved[i] += 0.3 * draw_normal(random) / std::sqrt(space.rough_curvature(i, x[i]));
        moved = within(space.bounds(), moved);
        EXPECT_NEAR(evaluated(problem, moved).value - evaluated(problem, moved, lists).value, offset, 0.02);
    }
}

TEST(Lists, ClassesWithoutAShareAddNothingToTheGradient) {
    const Problem problem = mixture_family(150, 3, "LG+C20+G4", 0.8);
    const ParameterSpace space(problem);
    const Point point = evaluated(problem, space.start());
    const Setting setting = space.at(point.x);
    const std::vector<Tile> tiles = make_tiles(problem);
    thread_likelihood().evaluate(tiles.front().schedule, setting.mixture, setting.lengths);
    const std::vector<double> shares = thread_likelihood().posteriors();
    ASSERT_GT(std::ranges::count_if(shares, [](double share) { return share < 1e-13; }), shares.size() / 2);
    for (int i = space.size() - 1; i >= 0; i -= 37) {
        Vector up = point.x, down = point.x;
        up[i] *= 1 + 1e-4;
        down[i] *= 1 - 1e-4;
        const double slope =
            (evaluated(problem, up).value - evaluated(problem, down).value) / (up[i] - down[i]);
        EXPECT_NEAR(point.gradient[i] * point.x[i], slope * point.x[i], 1e-6);
    }
}

TEST(Lists, SlowAFitEndsAtTheWholeMixturesPeakAndReportsItsLikelihood) {
    const Problem long_tree = mixture_family(150, 60, "LG+C20+G4", 1.2);
    ASSERT_GT(total_length(long_tree.tree), 1.2 * kLongTree);
    for (const auto& [problem, tolerance] : {std::pair{mixture_family(12, 80, "LG+C20+G4"), 1e-4},
                                             {mixture_family(12, 80, "LG+C20+R2"), 1e-4},
                                             {long_tree, 0.01}}) {
        ASSERT_TRUE(has_many_profiles(problem.partition));
        const Fit fitted = fit_model(inline_executor(), problem);
        const ParameterSpace space(problem);
        const std::vector<Tile> tiles = make_tiles(problem);
        Search search{evaluated(problem, space.read(fitted.tree.length, fitted.partition))};
        EXPECT_NEAR(search.point.value, fitted.log_likelihood, 1e-7);
        maximise(
            search, [&](Point& point) { evaluate_tiles(space, tiles, point); }, space.bounds(),
            space.rough_metric());
        EXPECT_NEAR(search.point.value, fitted.log_likelihood, tolerance);
        EXPECT_TRUE(fitted.convergence.converged);
    }
}

TEST(Lists, SlowFoldsAreWithinTheToleranceWhateverLetterIsHidden) {
    Random random = random_stream(6);
    Suite suite{.swaps = 0.15};
    suite.schemes = {Scheme::site, Scheme::column};
    suite.options.quick_size = 0;
    for (const auto& [scheme, tally] : check_family(mixture_family(12, 80, "LG+C20+G2"), 20, random, suite)) {
        EXPECT_GT(tally.folds, 2);
        EXPECT_EQ(tally.failures, "");
    }
}

TEST(Lists, SlowOneExactGradientTakesAFoldToTheWholeMixturesPeak) {
    const Problem problem = with_own_start(inline_executor(), mixture_family(12, 80, "LG+C20+G2"));
    const Landscape whole = survey(inline_executor(), problem);
    const Baseline baseline(problem, measure_curvature(inline_executor(), problem, whole.highest),
                            whole.alternatives);
    const std::vector<Swap> riskiest = riskiest_first(problem);
    for (const Swap& swap : std::span(riskiest).first(4)) {
        SiteColumn column(baseline, swap.cell.column);
        const Fold fold = column.fold(swap.cell.sequence, true);
        ASSERT_TRUE(is_represented(baseline, fold));
        const Forecast exact = refit_exact(baseline, fold, {baseline.optimum.x}, true).forecast;
        EXPECT_GT(distance(fold.before, exact, fold.truth), 1);
        EXPECT_LT(
            distance(refit_exact(baseline, fold, {baseline.optimum.x}, false).forecast, exact, fold.truth),
            0.05);
    }
}

TEST(Lists, SlowATiltedSurrogateHasTheGradientOfAllColumns) {
    const Problem problem = with_own_start(inline_executor(), mixture_family(12, 80, "LG+C20+G2"));
    const Baseline baseline(
        problem, measure_curvature(inline_executor(), problem, fit_model(inline_executor(), problem)));
    const Cell cell = residues(problem.alignment)[100];
    SiteColumn column(baseline, cell.column);
    const Fold fold = column.fold(cell.sequence, true);
    Surrogate surrogate(baseline, fold, true);
    const Vector still(baseline.space.size());
    surrogate.widen(still, still, 1);
    ASSERT_FALSE(surrogate.has_all_columns());
    Point all{baseline.optimum.x};
    for (int b = 0; b < baseline.space.branches().count(); ++b) all.x[b] *= 1.2;
    Point point = all;
    represented_objective(baseline, fold)(all);
    const auto error = [&] {
        surrogate.evaluate(point);
        const Vector gap = difference(point.gradient, all.gradient);
        return std::sqrt(dot(gap, gap)) + std::abs(point.value - all.value);
    };
    EXPECT_GT(error(), 0.1);
    surrogate.tilt(point);
    EXPECT_LT(error(), 1e-8);
}

/// Two blocks, of which the second has an invariable class and a speed of its own.
Problem two_mixtures(int sequences, int columns) {
    Problem problem = mixture_family(sequences, columns, "LG+C20+G4");
    problem.partition.models.push_back(parse_model("WAG+C10+G2+I"));
    problem.partition.blocks.push_back({1, 1.5, true});
    for (int j = 0; j < columns; ++j) problem.partition.block_by_column.push_back(j % 2);
    return problem;
}

TEST(Turns, GiveTheLikelihoodAndGradientOfAllComponentsAtOnce) {
    const Problem problem = two_mixtures(24, 240);
    const ParameterSpace space(problem);
    const Setting setting = space.at(space.start());
    const Point together = evaluated(problem, setting.x);
    Point in_turns{setting.x};
    whole_objective(problem, space)(in_turns);
    EXPECT_NEAR(in_turns.value, together.value, 1e-8);
    for (int i = 0; i < space.size(); ++i)
        EXPECT_NEAR(in_turns.gradient[i], together.gradient[i], 1e-8 * (1 + std::abs(together.gradient[i])));

    for (const Tile& tile : make_tiles(for_turns(problem))) {
        // A smaller tile would not take turns.
        EXPECT_GT(tile.schedule.slots * setting.mixture.components.size(), 1e5);
        Likelihood likelihood;
        likelihood.evaluate(tile.schedule, setting.mixture, setting.lengths);
        const Vector expected = likelihood.posteriors();
        std::size_t i = 0;
        for (const Vector& shares : shares_in_turns(tile.schedule, setting.mixture, setting.lengths))
            for (const double share : shares) ASSERT_NEAR(share, expected[i++], 1e-10);
        EXPECT_EQ(i, expected.size());
    }
}

TEST(Turns, GiveEachComponentsPartOfEveryTipsDistribution) {
    const Problem problem = two_mixtures(7, 12);
    const Mixture mixture = expand(problem.partition);
    const std::vector<int> tips = tips_by_sequence(problem.tree);
    for (const Column& column : columns_of(problem.alignment, problem.partition)) {
        const Schedule schedule = separate_schedule(problem.tree, std::array{column});
        const TipRatios found = tip_ratios_in_turns(schedule, mixture, problem.tree.length, tips);
        Likelihood likelihood;
        likelihood.evaluate(schedule, mixture, problem.tree.length);
        likelihood.distribute();
        const Vector posteriors = likelihood.posteriors();
        for (int c = 0; c < std::ssize(posteriors); ++c) {
            EXPECT_NEAR(found.posteriors[c], posteriors[c], 1e-12);
            for (std::size_t i = 0; i < tips.size(); ++i) {
                const double expected = sum_of(likelihood.tip_ratios(tips[i], 0, c));
                EXPECT_NEAR(sum_of(found.ratios[c][i]), expected, 1e-9 * (1 + expected));
            }
        }
    }
}

TEST(Lists, RoughResiduesExpectAsManyMistakesAsExactOnes) {
    const auto [alignment, tree, partition, fixed] = two_mixtures(20, 40);
    const auto expected_mistakes = [](const std::vector<Reconstruction>& nodes) {
        double sum = 0;
        for (const Reconstruction& node : nodes)
            for (const Distribution& cell : node)
                if (const double best = std::ranges::max(cell); best > 0) sum += 1 - best;
        return sum;
    };
    const double exact =
        expected_mistakes(residue_reconstructions(inline_executor(), alignment, tree, partition));
    const double rough =
        expected_mistakes(rough_residue_reconstructions(inline_executor(), alignment, tree, partition));
    EXPECT_NE(rough, exact);
    EXPECT_NEAR(rough / exact, 1, 2e-3);
}

TEST(Lists, ClassesInTurnGiveTheDistributionsOfAllAtOnce) {
    const auto [alignment, tree, partition, fixed] = mixture_family(7, 11, "LG+C10+G2+I");
    const std::vector<Reconstruction> nodes =
        marginal_reconstructions(inline_executor(), alignment, tree, partition);
    const std::vector<Reconstruction> tips =
        residue_reconstructions(inline_executor(), alignment, tree, partition);
    const Schedule schedule = separate_schedule(tree, columns_of(alignment, partition));
    const Mixture mixture = expand(partition);
    Likelihood likelihood;
    likelihood.evaluate(schedule, mixture, tree.length);
    likelihood.distribute();
    for (int node = 0; node < tree.size(); ++node) {
        for (int j = 0; j < alignment.columns(); ++j) {
            const bool is_residue = tree.is_tip(node) && alignment.state(tree.sequence[node], j) != kNone;
            for (int a = 0; a < kStates; ++a) {
                EXPECT_NEAR(nodes[node][j][a], likelihood.distribution(node, j)[a], 1e-6);
                EXPECT_NEAR(tips[node][j][a], is_residue ? nodes[node][j][a] : 0, 1e-6);
            }
        }
    }
}

}  // namespace
}  // namespace esr::test
